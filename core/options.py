"""What the user asks for. The panel, scripts and batch all fill in this one record."""

import math
from dataclasses import dataclass

from .errors import KeyposeError

MIN_TOLERANCE = 0.001
MAX_STATE_DIM = 64

CHOICES = {
    "method": ("PLAYBACK", "SUMMARY"),
    "target": ("TOLERANCE", "COUNT"),
    "output": ("REDUCE", "MARK"),
    "handles": ("AUTO", "SMOOTH"),
}


@dataclass(frozen=True)
class Options:
    """The options of `bpy.ops.keypose.extract`. Zero means automatic wherever it is the default."""

    method: str = "PLAYBACK"
    target: str = "TOLERANCE"
    tolerance: float = 1.0  # percent of rig size
    count: int = 0
    output: str = "REDUCE"
    handles: str = "AUTO"
    state_dim: int = 0
    velocity_weight: float = 0.5
    min_length: int = 0
    frame_start: float | None = None
    frame_end: float | None = None
    pins: tuple[float, ...] = ()
    selected_only: bool = False
    denoise: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise KeyposeError(f"The {name} must be {' or '.join(choices)}")
        if not MIN_TOLERANCE * 0.999 <= self.tolerance < math.inf:
            raise KeyposeError(f"The tolerance must be at least {MIN_TOLERANCE} %")
        for name in ("count", "state_dim", "velocity_weight", "min_length"):
            if not 0 <= getattr(self, name) < math.inf:
                raise KeyposeError(f"The {name} must be a number from 0 up")
        if self.state_dim > MAX_STATE_DIM:
            raise KeyposeError(f"The state_dim must be at most {MAX_STATE_DIM}")
        start, end = self.frame_start, self.frame_end
        if start is not None and end is not None and start > end:
            raise KeyposeError(f"The range starts at frame {start:g}, after its end at {end:g}")

    @property
    def by_tolerance(self) -> bool:
        return self.method == "PLAYBACK" and self.target == "TOLERANCE"


def parse_pins(text: str) -> tuple[float, ...]:
    """Read frames written as "137,222"."""
    try:
        frames = {float(word) for word in text.replace(",", " ").split()}
    except ValueError:
        raise KeyposeError(f'Pins must be frames such as "137,222", not "{text}"') from None
    return tuple(sorted(frames))
