"""What the user asks for. The operator, the panel, presets and batch flags all come from here."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self, TypeVar

from .errors import KeyposeError
from .messages import Term
from .spans import parse_spans

MIN_TOLERANCE = 0.001
MAX_STATE_DIM = 64
# The options that change the motion, unless they have their default.
ALTERING = ("denoise", "lock_feet", "loop", "root_motion", "from_origin", "travel_from_feet")
SLACK = 0.999  # Blender's single precision can round a limit to just below itself

T = TypeVar("T")


@dataclass(frozen=True)
class Option:
    """All that is said of one option. Its default's type is its kind: None stands for a frame."""

    default: Any
    label: str
    description: str
    # Where the panel and --help list it. Presets leave out what belongs to one CLIP.
    group: Literal["AMOUNT", "METHOD", "CLEAN_UP", "LOOP", "CLIP", "ADVANCED"] = "METHOD"
    # Identifier, label and description. A .blend stores the position, so new ones go last.
    choices: tuple[tuple[str, str, str], ...] = ()
    least: float | None = None
    most: float | None = None
    slider: tuple[float, float] | None = None  # the range of a drag
    unit: str = ""
    metavar: str = "N"

    @property
    def identifiers(self) -> list[str]:
        return [identifier for identifier, _, _ in self.choices]

    def check(self, name: str, value: Any) -> None:
        name = Term(self.label, name)
        if self.choices and value not in self.identifiers:
            labels = " / ".join(label for _, label, _ in self.choices)
            raise KeyposeError(
                "The {} must be {}", name, Term(labels, " or ".join(self.identifiers))
            )
        if self.least is not None and not SLACK * self.least <= value < math.inf:
            if self.least == 0:
                raise KeyposeError("The {} must be a number from 0 up", name)
            least = f"{self.least:g} {self.unit}".strip()
            raise KeyposeError("The {} must be at least {}", name, least)
        if self.most is not None and value > self.most:
            raise KeyposeError("The {} must be at most {}", name, self.most)


def option(default: T, label: str, description: str, **more: Any) -> T:
    return field(default=default, metadata={"option": Option(default, label, description, **more)})


@dataclass(frozen=True)
class Options:
    """The options of `bpy.ops.keypose.extract`. Zero means automatic wherever it is the default."""

    method: str = option(
        "PLAYBACK",
        "Method",
        "How the key poses are chosen",
        choices=(
            ("PLAYBACK", "Playback", "Fit key poses so that the result plays like the source"),
            ("SUMMARY", "Summary", "Pick a few exact poses that tell what the clip is about"),
        ),
    )
    target: str = option(
        "TOLERANCE",
        "Target",
        "What the result must meet",
        choices=(
            ("TOLERANCE", "Tolerance", "As few keys as stay within the tolerance"),
            ("COUNT", "Count", "Exactly this many key poses, with the lowest error"),
        ),
    )
    tolerance: float = option(
        1.0,
        "Tolerance",
        "How far any point may stray from the source, in percent of the rig's size. "
        "Planted feet and hands stray half as far",
        group="AMOUNT",
        least=MIN_TOLERANCE,
        slider=(0.05, 10),
        unit="%",
        metavar="PCT",
    )
    count: int = option(
        0,
        "Key Poses",
        "Number of key poses. Zero takes the knee of the error chart",
        group="AMOUNT",
        least=0,
        slider=(0, 500),
    )
    output: str = option(
        "REDUCE",
        "Output",
        "What the new action holds",
        choices=(
            ("REDUCE", "Reduce", "Keep only the key poses and breakdowns"),
            ("MARK", "Mark", "Keep every sample, and grey out all but key poses and breakdowns"),
            ("LAYERS", "Layers", "Key the main poses only, over a layer that keeps all the detail"),
        ),
    )
    breakdowns: str = option(
        "LIMBS",
        "Breakdowns",
        "Which parts get keys of their own between the key poses, by tolerance",
        choices=(
            (
                "DETAILS",
                "Fingers and Face",
                "Fingers, toes and the face, so that they cost the body nothing",
            ),
            ("LIMBS", "Limbs", "Every limb. The whole body is keyed on the main poses only"),
            ("NONE", "None", "None: every key is part of a whole-body key pose"),
        ),
    )
    handles: str = option(
        "AUTO",
        "Handles",
        "Whether tangents may break",
        choices=(
            ("AUTO", "Automatic", "Break a tangent only where the motion needs it"),
            ("SMOOTH", "Smooth", "Align every tangent, at the price of more key poses"),
        ),
    )
    state_dim: int = option(
        0,
        "State Size",
        "Number of hidden states that model the motion. Zero is automatic",
        group="ADVANCED",
        least=0,
        most=MAX_STATE_DIM,
        slider=(0, MAX_STATE_DIM),
    )
    velocity_weight: float = option(
        0.5,
        "Velocity Weight",
        "How much the speed of a pose counts beside its shape",
        group="ADVANCED",
        least=0,
        slider=(0, 10),
        metavar="W",
    )
    min_length: int = option(
        0,
        "Minimum Length",
        "Fewest samples that one key pose stands for. Zero is automatic",
        group="ADVANCED",
        least=0,
        slider=(0, 100),
    )
    frame_start: float | None = option(
        None, "Start", "First frame to extract from", group="CLIP", metavar="FRAME"
    )
    frame_end: float | None = option(
        None, "End", "Last frame to extract from", group="CLIP", metavar="FRAME"
    )
    pins: tuple[float, ...] = option(
        (),
        "Pins",
        "Frames that keep their exact source pose, such as 137,222",
        group="CLIP",
        metavar="FRAMES",
    )
    selected_only: bool = option(
        False, "Only Selected Bones", "Leave the keys of all other bones as they are", group="CLIP"
    )
    denoise: bool = option(
        False,
        "Noisy Capture",
        "Remove jitter, spikes and gaps from the motion, and keep its impacts",
        group="CLEAN_UP",
    )
    denoise_strength: float = option(
        1.0,
        "Strength",
        "How much jitter to assume, as a multiple of what was measured. Zero only repairs",
        group="CLEAN_UP",
        least=0,
        most=100,
        slider=(0, 4),
    )
    lock_feet: bool = option(
        False,
        "Lock Feet",
        "Keep each planted foot or hand still, and the feet out of the floor",
        group="CLEAN_UP",
    )
    contacts: str = option(
        "",
        "Contacts",
        "Contacts to use instead of those that are found, as JSON: frame spans by bone",
        group="CLIP",
        metavar="JSON",
    )
    keep_edits: bool = option(
        False,
        "Keep Edits",
        "Fit the source plus what you have changed in the result, instead of the source alone",
    )
    loop: bool = option(
        False,
        "Loop",
        "Keep one cycle of the motion, such as a stride, and close it so that it repeats",
        group="LOOP",
    )
    cycle: int = option(
        1,
        "Cycle",
        "Which cycle to loop: 1 is the best and 2 the next best. Zero closes the whole range",
        group="LOOP",
        least=0,
        slider=(0, 5),
    )
    root_motion: str = option(
        "KEEP",
        "Root Motion",
        "Where an armature's travel goes",
        group="LOOP",
        choices=(
            ("KEEP", "Keep", "Leave the travel where the source has it"),
            ("IN_PLACE", "In Place", "Remove the travel, and keep the sway"),
            ("EXTRACT", "On Root", "Move track and heading to the root bone, or to the object"),
        ),
    )
    root_forward: bool = option(
        True, "Forward", "Root motion takes the travel forward and back", group="LOOP"
    )
    root_sideways: bool = option(
        True, "Sideways", "Root motion takes the travel to the sides", group="LOOP"
    )
    root_up: bool = option(
        True, "Up", "Root motion takes the rise of stairs or a climb, never a jump", group="LOOP"
    )
    root_turn: bool = option(True, "Turning", "The root also turns with the body", group="LOOP")
    travel_from_feet: bool = option(
        False,
        "Travel from Feet",
        "Give a motion that is in place the travel that keeps its planted feet still",
        group="LOOP",
    )
    keep_turn: bool = option(
        False,
        "Keep Turn",
        "Let a loop go on round its bend, instead of straight on. The root takes the turn",
        group="LOOP",
    )
    from_origin: bool = option(
        False,
        "Start at Origin",
        "Move the clip over the ground so that it starts at the origin",
        group="LOOP",
    )
    face_forward: bool = option(
        True,
        "Face Forward",
        "Also turn a clip that starts at the origin, so that the body faces -Y",
        group="LOOP",
    )

    def __post_init__(self) -> None:
        for name, declared in OPTIONS.items():
            declared.check(name, getattr(self, name))
        parse_spans(self.contacts)
        start, end = self.frame_start, self.frame_end
        if start is not None and end is not None and start > end:
            raise KeyposeError("The range starts at frame {}, after its end at {}", start, end)
        if self.stands_alone and self.selected_only:
            raise KeyposeError(
                "Loop, Root Motion and Start at Origin need all bones, not only the selected ones"
            )

    @property
    def stands_alone(self) -> bool:
        """Whether the result holds its own frames only, since it would not join the rest."""
        moves = self.from_origin or self.travel_from_feet or self.root_motion != "KEEP"
        return self.loop or moves

    @property
    def by_tolerance(self) -> bool:
        return self.method == "PLAYBACK" and self.target == "TOLERANCE"

    @property
    def by_limb(self) -> bool:
        """Whether the whole body is keyed on the main poses only, and each part where it needs."""
        return self.by_tolerance and self.breakdowns == "LIMBS" and not self.layered

    @property
    def leeway(self) -> float:
        """The tolerance for smoothing a clean clip. It goes in steps, to spare the slider."""
        return float(min(2.0 ** math.floor(math.log2(self.tolerance)), 1))

    @property
    def layered(self) -> bool:
        return self.output == "LAYERS"

    @property
    def unaltering(self) -> Self:
        """For a motion that has been altered already."""
        return replace(self, **{name: OPTIONS[name].default for name in ALTERING})

    @property
    def alters(self) -> bool:
        return self != self.unaltering

    @property
    def has_main_poses(self) -> bool:
        return self.by_tolerance or (self.method == "PLAYBACK" and self.layered)


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Options)}


def names_in(group: str) -> list[str]:
    return [name for name, declared in OPTIONS.items() if declared.group == group]


def parse_pins(text: str) -> tuple[float, ...]:
    """Read frames written as "137,222"."""
    try:
        frames = {float(word) for word in text.replace(",", " ").split()}
    except ValueError:
        raise KeyposeError('Pins must be frames such as "137,222", not "{}"', text) from None
    return tuple(sorted(frames))
