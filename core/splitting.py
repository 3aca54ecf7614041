"""What the user asks of a split. The operators, the panel and batch flags all come from here."""

from dataclasses import dataclass, fields

from .options import Option, option


@dataclass(frozen=True)
class Splitting:
    count: int = option(
        0,
        "Activities",
        "Number of activities. Zero finds it",
        least=0,
        slider=(0, 50),
    )
    sensitivity: float = option(
        1.0,
        "Sensitivity",
        "Higher finds more and shorter activities, and lower only the clearest changes",
        least=0.1,
        most=10,
        slider=(0.25, 4),
    )
    to_origin: bool = option(
        False, "Gather at Origin", "Start each clip over the origin, at the same height and heading"
    )
    to_start: bool = option(False, "Start at Frame 1", "Move each clip's keys to start at frame 1")
    as_assets: bool = option(False, "Mark as Assets", "Make each clip an asset, with a preview")

    def __post_init__(self) -> None:
        for name, declared in SPLITTING.items():
            declared.check(name, getattr(self, name))


SPLITTING: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Splitting)}
