"""Sparse glTF. Blender's exporter writes the model, and the animation is fitted to its nodes."""

from collections.abc import Sequence
from pathlib import Path

import bpy

from ...core.errors import KeyposeError
from ...core.measure.report import Report
from ...core.messages import Note
from ...core.options import Options
from ...core.steps import Steps
from ...formats.whole_file import write_whole
from ..actions import Clip
from ..subjects.armature import clip_of
from .model import export_model, left_out, left_still
from .refit import Refit, refit_take
from .skeleton import read_skeleton
from .takes import Take, read_take


def export(
    obj: bpy.types.Object, path: str | Path, options: Options, deform_only: bool = False
) -> Steps[Report]:
    """Write a .glb of the armature, all that it moves, and its current clip.

    A result keeps its key poses. It is refitted against its source, or against itself if it has
    been edited, and gains key poses where a tolerance needs them. The report is about the file.
    `deform_only` leaves out the bones that neither deform nor carry an object.
    """
    [report] = yield from export_clips([(obj, clip_of(obj))], path, options, deform_only)
    return report


def export_clips(
    clips: Sequence[tuple[bpy.types.Object, Clip]],
    path: str | Path,
    options: Options,
    deform_only: bool = False,
) -> Steps[list[Report]]:
    """As `export`, for any armatures and clips in one file. The clips need not be assigned.

    Returns a report for each pair. The file is written in the last step, whole or not at all.
    """
    path = Path(bpy.path.abspath(str(path)))
    if not clips:
        raise KeyposeError("There is no animated armature to export")
    if not path.parent.is_dir():
        raise KeyposeError('The folder "{}" does not exist', path.parent)
    takes = []
    for obj, clip in clips:
        takes += [(yield from read_take(obj, clip, options))]
    armatures = list(dict.fromkeys(take.obj for take in takes))
    document = export_model(armatures, deform_only)
    yield "Exporting the model"

    refits: dict[Take, Refit] = {}
    for obj in armatures:
        own = [take for take in takes if take.obj == obj]
        skeleton, poses = yield from read_skeleton(document, own, options.tolerance / 100)
        for take, pose in zip(own, poses, strict=True):
            refits[take] = yield from refit_take(skeleton, take, pose)
            if names := ", ".join(left_still(obj)):
                refits[take].report.notes.append(Note("NOT_EXPORTED", names))
            if names := ", ".join(left_out(obj)):
                refits[take].report.notes.append(Note("NO_FACES", names))
    rate = bpy.context.scene.render.fps / bpy.context.scene.render.fps_base
    for name, together in _animations(takes).items():
        start = min(take.times[0] for take in together)
        tracks = [track for take in together for track in refits[take].tracks(start, rate)]
        document.add_animation(name, tracks)
    write_whole(path, bytes(document))
    return [refits[take].report for take in takes]


def _animations(takes: list[Take]) -> dict[str, list[Take]]:
    """Armatures that share an action play in one animation, and every name is used once."""
    found: dict[str, list[Take]] = {}
    for take in takes:
        name, number = take.name, 0
        while any(other.obj == take.obj for other in found.get(name, ())):
            number += 1
            name = f"{take.name}.{number:03}"
        found.setdefault(name, []).append(take)
    return found
