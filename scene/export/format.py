"""The steps of an export that glTF and FBX share.

Blender's exporter writes the model without animation. Each clip is sampled as a `Take`, new curves
are fitted for the model's nodes, and those are added to the file as animations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, SupportsBytes, TypeVar

import bpy

from ...core.errors import KeyposeError
from ...core.exporting import Exporting
from ...core.messages import Note
from ...core.model.report import ExportReport, Report
from ...core.options import Options
from ...core.progress import one_of, share
from ...core.steps import Steps
from ...formats.whole_file import write_whole
from .. import height, subjects
from ..subjects.shape_keys import ShapeKeys
from .findings import findings
from .names import distinct_names
from .numbers import number_blocks
from .parts import parts
from .resampling import at_rate
from .takes import Pair, Take, animations, host_take, on_its_armature, read_take

Document = TypeVar("Document", bound=SupportsBytes)  # the file in memory
Channel = TypeVar("Channel")  # one animated property, as the format stores it

READING = 0.15  # the share of an export's time that goes before the fit


@dataclass(frozen=True)
class Format(Generic[Document, Channel]):
    """One file format: the functions that write its model and animate it."""

    name: str
    # Writes the objects without animation. The flag is `deform_only`.
    model: Callable[[list[bpy.types.Object], bool], Document]
    # Fits the transforms of one subject's takes. It returns each take's channels and report.
    nodes: Callable[[Document, list[Take]], Steps[list[tuple[list[Channel], Report]]]]
    # Fits an object's shape keys or lens. It returns None if the format cannot store them.
    numbers: Callable[
        [Document, Take, bpy.types.Object, bpy.types.ID], Steps[tuple[list[Channel], Report] | None]
    ]
    # Adds one named animation, and returns its size in bytes.
    add: Callable[[Document, str, list[Channel], list[Take]], int]
    left_out: Callable[[bpy.types.Object], list[str]] = lambda _: []  # names of faceless meshes
    # Applies the scale of the named objects, in the document and in each take's channels.
    apply_scale: Callable[[Document, set[str], list[list[Channel]]], None] = field(kw_only=True)
    # Multiplies all lengths by the metres in a unit. A format that states its unit needs none.
    to_metres: Callable[[Document, float, list[list[Channel]]], None] | None = field(
        default=None, kw_only=True
    )

    def export(
        self,
        obj: bpy.types.Object,
        path: str | Path,
        options: Options,
        deform_only: bool = False,
        interpolation: str = "LINEAR",
        *,
        loop_suffix: bool = False,
        frame_rate: float = 0,
    ) -> Steps[Report]:
        """Write a file of an armature or object, all that it moves, and its current clip.

        A result is refitted against its source, or against itself if it has been edited. LINEAR
        keys each track where the tolerance needs it, and CUBIC keeps the key poses. The report is
        about the file. `deform_only` leaves out the bones that neither deform nor carry an object.
        `Exporting` describes `loop_suffix` and `frame_rate`.
        """
        subject = subjects.lead(obj)
        pair = subject, subject.clips()
        [report] = yield from self.export_clips(
            [pair],
            path,
            options,
            deform_only,
            interpolation,
            loop_suffix=loop_suffix,
            frame_rate=frame_rate,
        )
        return report

    def export_clips(
        self,
        clips: Sequence[Pair],
        path: str | Path,
        options: Options,
        deform_only: bool = False,
        interpolation: str = "LINEAR",
        *,
        loop_suffix: bool = False,
        frame_rate: float = 0,
        title: str = "",
        is_shared: bool = False,
        needs_root: bool = False,
    ) -> Steps[list[Report]]:
        """As `export`, for any objects and clips in one file. The clips need not be assigned.

        Returns a report for each pair. The file is written in the last step, whole or not at all.
        A clip that neither has a name nor remembers its file is called `title`, or after `path`.
        `Take` describes `is_shared` and `needs_root`.
        """
        Exporting(frame_rate=frame_rate)  # checks the rate
        path = Path(bpy.path.abspath(str(path)))
        if not clips:
            raise KeyposeError("There is nothing animated to export")
        if not path.parent.is_dir():
            raise KeyposeError('The folder "{}" does not exist', path.parent)
        requested = []
        for number, (obj, clip) in enumerate(clips):
            steps = read_take(obj, clip, options, interpolation)
            take = yield from share(0, READING, one_of(number, len(clips), steps))
            take = replace(take, is_shared=is_shared, needs_root=needs_root)
            requested.append((yield from at_rate(take, frame_rate)) if frame_rate else take)
        # A take that is part of another is written with it, and a prop's moves onto its armature.
        written = {}
        for take in requested:
            if host_take(take, requested) is take:
                written[take] = yield from on_its_armature(take, requested)
        takes = sorted(written.values(), key=lambda take: bool(take.only))
        document = self.model(list(dict.fromkeys(take.obj for take in takes)), deform_only)
        yield "Exporting the model"

        channels, reports = yield from self._fit_nodes(document, takes)
        for take in takes:
            scalar_channels, reports[take] = yield from self._fit_numbers(
                document, take, reports.get(take)
            )
            channels[take] += scalar_channels
        self._finish_model(document, channels, reports)
        groups = list(animations(takes).values())
        suffixed = [loop_suffix and all(take.is_loop for take in members) for members in groups]
        names = distinct_names(
            [members[0].name for members in groups], suffixed, title or path.stem
        )
        for name, members in zip(names, groups, strict=True):
            all_channels = [channel for take in members for channel in channels[take]]
            size = self.add(document, name, all_channels, members)
            for take in members:
                reports[take] = ExportReport(**vars(reports[take]), animation=name, size=size)
        write_whole(path, bytes(document))
        return [reports[written[host_take(take, requested)]] for take in requested]

    def _finish_model(
        self, document: Document, channels: dict[Take, list[Channel]], reports: dict[Take, Report]
    ) -> None:
        """Apply the scene's unit and the heights that figures were given. Note what looks wrong."""
        objects = {take.obj for take in reports}
        scaled = {part.name for obj in objects if obj.get(height.MARK) for part in parts(obj)}
        if scaled:
            self.apply_scale(document, scaled, list(channels.values()))
        if self.to_metres and height.metres_a_unit() != 1:
            self.to_metres(document, height.metres_a_unit(), list(channels.values()))
        notes = {obj: list(findings(obj)) for obj in objects}
        for take, report in reports.items():
            report.notes.extend(notes[take.obj])

    def _fit_nodes(
        self, document: Document, takes: list[Take]
    ) -> Steps[tuple[dict[Take, list[Channel]], dict[Take, Report]]]:
        """Each take's transform channels and report. A take of shape keys alone has no report."""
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
        return channels, reports

    def _fit_numbers(
        self, document: Document, take: Take, report: Report | None
    ) -> Steps[tuple[list[Channel], Report]]:
        """The take's channels for shape keys and lenses, and its report with what was left out.

        If the take has no `report` yet, that of its first shape keys is used.
        """
        channels: list[Channel] = []
        unsupported = []
        for obj, block in number_blocks(take):
            if fitted := (yield from self.numbers(document, take, obj, block)):
                channels += fitted[0]
                report = report or fitted[1]
            elif obj.type != "CAMERA" or obj.data.type != "PERSP":
                unsupported.append(obj.name)
        if report is None:
            raise KeyposeError('{} cannot store the shape keys of "{}"', self.name, take.obj.name)
        for code, names in (("NOT_EXPORTED", unsupported), ("NO_FACES", self.left_out(take.obj))):
            if names:
                report.notes.append(Note(code, ", ".join(names)))
        return channels, report
