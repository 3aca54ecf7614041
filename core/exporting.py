"""What the user asks of an export. The operators and batch flags both come from here."""

from dataclasses import dataclass, fields

from .errors import KeyposeError
from .messages import Term
from .options import Option, option


@dataclass(frozen=True)
class Exporting:
    all_actions: bool = option(
        False,
        "All Actions",
        "Write all of the character's actions, each as its result if it has one",
    )
    loop_suffix: bool = option(
        False,
        "Loop Suffix",
        'End the name of each loop in "-loop", by which Godot knows to repeat it',
    )
    frame_rate: float = option(
        0.0,
        "Frame Rate",
        "Put the keys on the frames of this rate, at the same speed. Zero keeps the scene's",
        least=0,
        most=1000,
        slider=(0, 120),
        metavar="FPS",
    )

    def __post_init__(self) -> None:
        for name, declared in EXPORTING.items():
            declared.check(name, getattr(self, name))
        if 0 < self.frame_rate < 1:
            raise KeyposeError("The {} must be at least {}", Term("Frame Rate", "frame_rate"), 1)


EXPORTING: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Exporting)}
