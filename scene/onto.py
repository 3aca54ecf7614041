"""Makes each clip of some motion files an action of one character, named after its file."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import bpy

from ..core.errors import KeyposeError
from ..core.filters.resample import resampled
from ..core.model.kinematics import Kinematics
from ..core.model.report import Report
from ..core.options import Options
from ..core.progress import one_of, share
from ..core.retargeting import Retargeting
from ..core.steps import Steps
from . import extraction
from .actions import imported
from .export.names import take_in
from .importers.readers import Dialect
from .reducing import root_bone
from .retargeting import flow, motion_files
from .retargeting.captures import Capture
from .retargeting.motion_files import MotionFile
from .split.takes import options_at
from .store import cuts
from .subjects.armature import Armature

LONGEST_NAME = cuts.LONGEST_NAME if bpy.app.version < (5, 0) else 200  # of 255 bytes
OPENING = "Reading the file"


@dataclass
class Landed:
    """What became of some motion files."""

    reports: dict[str, Report] = field(default_factory=dict)  # by the name of the new source
    failures: list[tuple[Path, str]] = field(default_factory=list)
    notes: list[tuple[Path, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Arrival:
    """A capture at the scene's frame rate, with the name of its action on the character."""

    name: str
    capture: Capture
    span: tuple[float, float]  # in the file's frames

    def frame(self, file_frame: float) -> float:
        """The character's frame that shows one of the file's."""
        (first, last), times = self.span, self.capture.motion.times
        part = (file_frame - first) / (last - first) if last > first else 0
        return float(times[0] + round(part * (len(times) - 1)))

    def options(self, options: Options) -> Options:
        """With the file's frames as the character's. The range was cut out on reading."""
        options = options_at(options, self.frame, *self.span)
        return replace(options, frame_start=None, frame_end=None)


def retarget_files(
    paths: Sequence[Path],
    obj: bpy.types.Object,
    wishes: Retargeting,
    options: Options,
    dialect: Dialect,
) -> Steps[Landed]:
    """A clip that fails is left out, and the others land. Cancelling takes all of them back."""
    flow.check_character(obj)
    landed = Landed()
    with ExitStack() as transactions:
        for number, path in enumerate(paths):
            steps = _land_file(path, obj, wishes, options, dialect, landed, transactions)
            yield from one_of(number, len(paths), steps)
    return landed


def arrival(file: MotionFile, capture: Capture) -> Arrival:
    render, times = bpy.context.scene.render, capture.motion.times
    motion = resampled(capture.motion, render.fps / render.fps_base)
    world = Kinematics(motion.rig).of(motion).world
    return Arrival(
        cuts.unused_name(wanted_name(file, capture), LONGEST_NAME),
        replace(capture, motion=motion, world=world),
        (times[0], times[-1]),
    )


def wanted_name(file: MotionFile, capture: Capture) -> str:
    """A file's only clip has the file's name. Each of several adds its own."""
    name = file.path.stem.encode(errors="replace").decode()
    return f"{name} {_take_name(capture)}" if file.clips > 1 else name


def give_source(
    clip: Arrival, obj: bpy.types.Object, wishes: Retargeting, transactions: ExitStack
) -> Steps[list[bpy.types.Object]]:
    """As in `flow`. An error within `transactions` takes the source back, with its results."""
    transactions.enter_context(_new_actions_removed_on_error())
    controls = yield from flow.give_source(clip.capture, obj, wishes, transactions, clip.name)
    imported.note([obj.animation_data.action], clip.name)
    return controls


def _take_name(capture: Capture) -> str:
    """Without the armature's name, which importers add, or the number of a name that was in use."""
    armature, action = (re.sub(r"\.\d{3}$", "", capture.origin[end]) for end in (0, -1))
    action = action.removeprefix(f"{capture.origin[0]}|").removeprefix(f"{armature}|")
    return take_in(action.removesuffix(f"_{armature}")) or armature


def _land_file(
    path: Path,
    obj: bpy.types.Object,
    wishes: Retargeting,
    options: Options,
    dialect: Dialect,
    landed: Landed,
    transactions: ExitStack,
) -> Steps[None]:
    yield OPENING
    try:
        file = motion_files.read(path, dialect, options)
    except KeyposeError as error:
        landed.failures.append((path, error.message))
        return
    for number, capture in enumerate(file.captures):
        try:
            with ExitStack() as changes:
                clip = arrival(file, capture)
                steps = _land(clip, obj, wishes, clip.options(options), changes)
                landed.reports[clip.name] = yield from one_of(number, len(file.captures), steps)
                transactions.push(changes.pop_all())
        except KeyposeError as error:
            file.fail(capture.origin, error)
    landed.failures += [(path, failure) for failure in file.failures]
    landed.notes += [(path, note) for note in file.notes]


def _land(
    clip: Arrival, obj: bpy.types.Object, wishes: Retargeting, options: Options, changes: ExitStack
) -> Steps[Report]:
    yield from give_source(clip, obj, wishes, changes)
    changes.enter_context(root_bone.added_if_needed(Armature(obj, (obj,)), options))
    return (yield from share(flow.KEYED, 1, extraction.extract(obj, options)))


@contextmanager
def _new_actions_removed_on_error() -> Iterator[None]:
    before = set(bpy.data.actions)
    try:
        yield
    except BaseException:
        bpy.data.batch_remove(set(bpy.data.actions) - before)
        raise
