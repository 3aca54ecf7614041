"""Sparse glTF. Blender's exporter writes the model, and the animation is fitted to its nodes."""

from collections.abc import Sequence
from pathlib import Path

import bpy

from ...core.errors import KeyposeError
from ...core.measure.report import Report
from ...core.messages import Note
from ...core.options import Options
from ...core.steps import Steps
from ...formats.glb import Channel
from ...formats.whole_file import write_whole
from .. import subjects
from ..export.numbers import with_numbers
from ..export.refit import frame_rate
from ..export.takes import Pair, Take, animations, carrier, read_take
from ..subjects.shape_keys import ShapeKeys
from .model import export_model, left_out
from .nodes import animate_nodes, animate_numbers


def export(
    obj: bpy.types.Object,
    path: str | Path,
    options: Options,
    deform_only: bool = False,
    interpolation: str = "LINEAR",
) -> Steps[Report]:
    """Write a .glb of an armature or object, all that it moves, and its current clip.

    A result is refitted against its source, or against itself if it has been edited. LINEAR keys
    each track where the tolerance needs it, and CUBIC keeps the key poses. The report is about the
    file. `deform_only` leaves out the bones that neither deform nor carry an object.
    """
    subject = subjects.lead(obj)
    pair = subject, subject.clips()
    [report] = yield from export_clips([pair], path, options, deform_only, interpolation)
    return report


def export_clips(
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
    asked = []
    for obj, clip in clips:
        asked += [(yield from read_take(obj, clip, options, interpolation))]
    takes = [take for take in asked if carrier(take, asked) is take]
    document = export_model(list(dict.fromkeys(take.obj for take in takes)), deform_only)
    yield "Exporting the model"

    channels: dict[Take, list[Channel]] = {take: [] for take in takes}
    reports: dict[Take, Report] = {}
    moving = [take for take in takes if not isinstance(take.subject, ShapeKeys)]
    for obj in dict.fromkeys(take.obj for take in moving):
        own = [take for take in moving if take.obj == obj]
        for take, found in zip(own, (yield from animate_nodes(document, own)), strict=True):
            channels[take], reports[take] = found
    for take in takes:
        still = []
        for obj, block in with_numbers(take):
            if numbers := (yield from animate_numbers(document, take, obj, block)):
                channels[take].append(numbers[0])
                reports.setdefault(take, numbers[1])
            elif obj.type != "CAMERA" or obj.data.type != "PERSP":
                still.append(obj.name)
        if take not in reports:
            raise KeyposeError('glTF cannot store the shape keys of "{}"', take.obj.name)
        for code, names in (("NOT_EXPORTED", still), ("NO_FACES", left_out(take.obj))):
            if names:
                reports[take].notes.append(Note(code, ", ".join(names)))
    for name, together in animations(takes).items():
        start = min(take.times[0] for take in together)
        listed = [channel for take in together for channel in channels[take]]
        document.add_animation(name, listed, interpolation, start, frame_rate())
    write_whole(path, bytes(document))
    return [reports[carrier(take, asked)] for take in asked]
