"""What an extraction achieved. Results store these fields, so they are part of a format.

A new field needs a default, which stored results then get.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from ..messages import Note

DECIMALS = 6  # retimed frames are rounded, so that a retiming and its inverse cancel


@dataclass(frozen=True)
class Worst:
    """The place where one measure comes nearest to its limit."""

    measure: str
    error: float  # in the measure's unit
    limit: float | None  # None without a tolerance
    unit: str
    name: str  # of the bone, object or channel
    frame: float


@dataclass(frozen=True)
class MainPose:
    frame: float
    kinds: list[str]  # what it is, such as START, EXTREME or TOUCH_DOWN
    names: list[str]  # for each kind, the bone that it is about
    rank: int = 0  # 1 says most, and so on; 0 always stays, as the ends and the pins do


@dataclass(frozen=True)
class ContactSpan:
    """A foot or hand in contact, from one frame to another."""

    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Repair:
    """A stretch of the capture that cleaning replaced."""

    kind: str  # such as SPIKE or GAP
    name: str  # of the bone, object or channel
    start: float
    end: float

    def retimed(self, at: Callable[[Any], Any]) -> "Repair":
        return replace(self, start=at(self.start), end=at(self.end))


@dataclass(frozen=True)
class Distance:
    """How far a result is from the raw capture, in percent of rig size."""

    worst: float
    mean: float
    name: str  # of the bone that is furthest
    frame: float


@dataclass(frozen=True)
class Cycle:
    """A stretch of the source, and how the hips travel over it."""

    start: float
    end: float
    speed: float  # in world units a second
    stride: float  # in world units, along the ground
    turn: float  # in degrees, to the left
    is_lone: bool  # it ends as it began, but the motion around it does not repeat


@dataclass(frozen=True)
class CycleSpan(Cycle):
    """The stretch that became a loop, or whose travel was taken out."""

    is_loop: bool
    root: str  # the bone or object that was given the travel, if any was
    cycles: list[Cycle]  # the best that were found, in order
    # The Loop sub-panel's options. Earlier reports have none.
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "CycleSpan":
        nested: dict[str, Any] = {"cycles": [Cycle(**cycle) for cycle in stored["cycles"]]}
        return cls(**stored | nested)


@dataclass(frozen=True)
class Report:
    method: str
    key_frames: list[float]  # where the whole body has keys
    samples: int
    keys_removed: float  # share
    worst_error: float  # percent of rig size
    mean_error: float
    worst_bone: str
    worst_frame: float
    aligned_share: float
    rig_size: float
    tolerance: float | None
    notes: list[Note]
    error_frames: list[float]  # with `errors`: over time, the error that is nearest to its limit
    errors: list[float]
    measures: list[Worst] = field(default_factory=list)
    main_poses: list[MainPose] = field(default_factory=list)  # none by count and for Summary
    part_frames: list[float] = field(default_factory=list)  # where only some parts have keys
    contacts: list[ContactSpan] = field(default_factory=list)
    set_contacts: list[str] = field(default_factory=list)  # the bones whose contacts the user set
    locked: bool = False  # whether the contacts were locked
    from_raw: Distance | None = None  # only if the options altered the motion
    repairs: list[Repair] = field(default_factory=list)  # in order of time
    course: CycleSpan | None = None  # only with `loop` or `root_motion`; in the source's frames
    # The options that cleaned the motion. Earlier reports have none.
    clean_up: dict[str, Any] = field(default_factory=dict)

    @property
    def keyed_frames(self) -> list[float]:
        """The frames with any key."""
        return sorted({*self.key_frames, *self.part_frames})

    @property
    def worst_first(self) -> list[Worst]:
        """The measures, the nearest to its limit first. The earliest results had only one."""
        place = self.worst_bone, self.worst_frame
        return self.measures or [Worst("BONES", self.worst_error, self.tolerance, "%", *place)]

    def with_contacts_of(self, earlier: "Report") -> "Report":
        """This report, with the contacts of an earlier one wherever that had looked for them.

        A new extraction may cover only a range, or see edited motion, so its own contacts count
        only outside the earlier range, and for bones whose contacts the user has set.
        """

        def is_known(span: ContactSpan) -> bool:
            spans = [(old.start, old.end) for old in earlier.contacts if old.name == span.name]
            if any(start <= span.end and span.start <= end for start, end in spans):
                return True
            return earlier.key_frames[0] <= span.start and span.end <= earlier.key_frames[-1]

        if not (earlier.contacts and earlier.key_frames) or self.course or earlier.course:
            return self
        set_by_user = {*self.set_contacts, *earlier.set_contacts}
        contacts = [span for span in earlier.contacts if span.name not in set_by_user]
        contacts += [
            span for span in self.contacts if span.name in set_by_user or not is_known(span)
        ]
        return replace(self, contacts=sorted(contacts, key=lambda span: span.start))

    def retimed(self, moved: Callable[[Any], Any]) -> "Report":
        """With every frame where a time map puts it."""

        def at(frame: float) -> float:
            exact = round(float(moved(frame)), DECIMALS)
            return round(exact) if abs(exact - round(exact)) < 10 ** (2 - DECIMALS) else exact

        return replace(
            self,
            key_frames=list(map(at, self.key_frames)),
            worst_frame=at(self.worst_frame),
            error_frames=list(map(at, self.error_frames)),
            measures=[replace(worst, frame=at(worst.frame)) for worst in self.measures],
            main_poses=[replace(pose, frame=at(pose.frame)) for pose in self.main_poses],
            part_frames=list(map(at, self.part_frames)),
            contacts=[
                ContactSpan(span.name, at(span.start), at(span.end)) for span in self.contacts
            ],
            from_raw=self.from_raw and replace(self.from_raw, frame=at(self.from_raw.frame)),
            repairs=[repair.retimed(at) for repair in self.repairs],
        )

    def scaled(self, factor: float) -> "Report":
        """For the same motion on a subject that is this many times the size."""

        def longer(cycle: Any) -> Any:
            return replace(cycle, speed=cycle.speed * factor, stride=cycle.stride * factor)

        span = self.course
        span = span and replace(longer(span), cycles=list(map(longer, span.cycles)))
        return replace(self, rig_size=self.rig_size * factor, course=span)

    def as_dict(self) -> dict[str, Any]:
        """The figures for a JSON report."""
        figures = self.stored()
        del figures["error_frames"], figures["errors"], figures["clean_up"]
        return figures

    def stored(self) -> dict[str, Any]:
        """All of it, ready for JSON. Notes are there as sentences, and as codes with arguments."""
        codes = [[note.code, *note.arguments] for note in self.notes]
        return asdict(self) | {"notes": list(map(str, self.notes)), "note_codes": codes}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Report":
        known = {entry.name for entry in fields(cls)}
        codes = stored.get("note_codes") or [["TEXT", text] for text in stored["notes"]]
        nested: dict[str, Any] = {
            "notes": [Note(*note) for note in codes],
            "measures": [Worst(**worst) for worst in stored.get("measures", ())],
            "main_poses": [MainPose(**pose) for pose in stored.get("main_poses", ())],
            "contacts": [ContactSpan(**span) for span in stored.get("contacts", ())],
            "from_raw": Distance(**distance) if (distance := stored.get("from_raw")) else None,
            "repairs": [Repair(**repair) for repair in stored.get("repairs", ())],
            "course": CycleSpan.restored(course) if (course := stored.get("course")) else None,
        }
        return cls(**{name: value for name, value in (stored | nested).items() if name in known})


@dataclass(frozen=True)
class ExportReport(Report):
    """The figures of a clip as an exported file has it."""

    animation: str = ""  # its name in the file
    size: int = 0  # the bytes that this animation adds to the file
