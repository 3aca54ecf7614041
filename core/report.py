"""What an extraction achieved. Results store these fields, so they are part of a format.

A new field needs a default, which stored results then get.
"""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    method: str
    key_frames: list[float]
    samples: int
    keys_removed: float  # share
    worst_error: float  # percent of rig size
    mean_error: float
    worst_bone: str
    worst_frame: float
    aligned_share: float
    rig_size: float
    tolerance: float | None
    notes: list[str]
    error_frames: list[float]  # with `errors`: the worst error over time
    errors: list[float]

    def as_dict(self) -> dict[str, Any]:
        """The figures for a JSON report."""
        figures = asdict(self)
        del figures["error_frames"], figures["errors"]
        return figures
