"""An export from start to end. Blender writes the model, and takes are fitted to its nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, SupportsBytes, TypeVar

import bpy

from ...core.errors import KeyposeError
from ...core.messages import Note
from ...core.model.report import Report
from ...core.options import Options
from ...core.progress import one_of, share
from ...core.steps import Steps
from ...formats.whole_file import write_whole
from .. import subjects
from ..subjects.shape_keys import ShapeKeys
from .numbers import with_numbers
from .takes import Pair, Take, animations, host_take, on_its_armature, read_take

Document = TypeVar("Document", bound=SupportsBytes)
Channel = TypeVar("Channel")

READING = 0.15  # the share of an export's time that goes before the fit


@dataclass(frozen=True)
class Format(Generic[Document, Channel]):
    """One file format: the functions that write its model and animate it."""

    name: str
    # Writes the objects without animation. The flag is `deform_only`.
    model: Callable[[list[bpy.types.Object], bool], Document]
    # Fits the transforms of one subject's takes.
    nodes: Callable[[Document, list[Take]], Steps[list[tuple[list[Channel], Report]]]]
    # Fits an object's shape keys or lens. It returns None if the format cannot store them.
    numbers: Callable[
        [Document, Take, bpy.types.Object, bpy.types.ID], Steps[tuple[list[Channel], Report] | None]
    ]
    add: Callable[[Document, str, list[Channel], list[Take]], None]  # adds one named animation
    left_out: Callable[[bpy.types.Object], list[str]] = lambda _: []  # meshes without faces

    def export(
        self,
        obj: bpy.types.Object,
        path: str | Path,
        options: Options,
        deform_only: bool = False,
        interpolation: str = "LINEAR",
    ) -> Steps[Report]:
        """Write a file of an armature or object, all that it moves, and its current clip.

        A result is refitted against its source, or against itself if it has been edited. LINEAR
        keys each track where the tolerance needs it, and CUBIC keeps the key poses. The report is
        about the file. `deform_only` leaves out the bones that neither deform nor carry an object.
        """
        subject = subjects.lead(obj)
        pair = subject, subject.clips()
        [report] = yield from self.export_clips([pair], path, options, deform_only, interpolation)
        return report

    def export_clips(
        self,
        clips: Sequence[Pair],
        path: str | Path,
        options: Options,
        deform_only: bool = False,
        interpolation: str = "LINEAR",
    ) -> Steps[list[Report]]:
        """As `export`, for any objects and clips in one file. The clips need not be assigned.

        Returns a report for each pair. The file is written in the last step, whole or not at all.
        """
        path = Path(bpy.path.abspath(str(path)))
        if not clips:
            raise KeyposeError("There is nothing animated to export")
        if not path.parent.is_dir():
            raise KeyposeError('The folder "{}" does not exist', path.parent)
        requested = []
        for number, (obj, clip) in enumerate(clips):
            steps = one_of(number, len(clips), read_take(obj, clip, options, interpolation))
            requested += [(yield from share(0, READING, steps))]
        placed = {}
        for take in requested:
            if host_take(take, requested) is take:
                placed[take] = yield from on_its_armature(take, requested)
        takes = sorted(placed.values(), key=lambda take: bool(take.only))
        document = self.model(list(dict.fromkeys(take.obj for take in takes)), deform_only)
        yield "Exporting the model"

        channels: dict[Take, list[Channel]] = {take: [] for take in takes}
        reports: dict[Take, Report] = {}
        moving = [take for take in takes if not isinstance(take.subject, ShapeKeys)]
        objects = dict.fromkeys(take.obj for take in moving)
        for number, obj in enumerate(objects):
            object_takes = [take for take in moving if take.obj == obj]
            fitting = share(
                READING, 1, one_of(number, len(objects), self.nodes(document, object_takes))
            )
            for take, fitted in zip(object_takes, (yield from fitting), strict=True):
                channels[take], reports[take] = fitted
        for take in takes:
            unsupported = []
            for obj, block in with_numbers(take):
                if numbers := (yield from self.numbers(document, take, obj, block)):
                    channels[take] += numbers[0]
                    reports.setdefault(take, numbers[1])
                elif obj.type != "CAMERA" or obj.data.type != "PERSP":
                    unsupported.append(obj.name)
            if take not in reports:
                raise KeyposeError(
                    '{} cannot store the shape keys of "{}"', self.name, take.obj.name
                )
            for code, names in (
                ("NOT_EXPORTED", unsupported),
                ("NO_FACES", self.left_out(take.obj)),
            ):
                if names:
                    reports[take].notes.append(Note(code, ", ".join(names)))
        for name, members in animations(takes).items():
            all_channels = [channel for take in members for channel in channels[take]]
            self.add(document, name, all_channels, members)
        write_whole(path, bytes(document))
        return [reports[placed[host_take(take, requested)]] for take in requested]
