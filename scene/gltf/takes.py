"""What is to be exported of a clip: the motion that Blender plays, and the key poses to keep."""

from dataclasses import dataclass, replace

import bpy
import numpy as np
from scipy.ndimage import binary_opening

from ...core.errors import KeyposeError
from ...core.options import Options
from ...core.steps import Array, Steps, chunks
from .. import evaluator, playing, results
from ..actions import Clip, reading, stack

DENSE_RUN = 16  # so many key poses in a row are source that a partial extraction left alone


@dataclass(frozen=True, eq=False)
class Take:
    obj: bpy.types.Object
    name: str
    options: Options
    times: Array  # (T,), the samples
    between: Array  # the whole frames that are no samples, where key poses may lie too
    key_frames: Array  # none unless the clip is a result
    matrices: Array  # (1 + bones, T, 4, 4): the object's in the world, then the pose bones' in it


def read_take(obj: bpy.types.Object, clip: Clip, options: Options) -> Steps[Take]:
    results.check(clip)
    source = played = results.source_of(clip)
    options = replace(
        options, frame_start=None, frame_end=None, selected_only=False, breakdowns="NONE"
    )
    detail = stack.detail_of(clip)
    if clip != source and (detail or results.has_kept_edits(clip) or results.is_reshaped(clip)):
        played = clip
        options = replace(options, method="PLAYBACK", target="TOLERANCE", denoise=False)
    played = results.as_named(obj, played)
    times, is_sample = yield from reading.timeline(filter(None, (played, detail)), options)

    is_key = np.zeros(len(times), bool)
    if clip != source:
        is_key[np.searchsorted((times[1:] + times[:-1]) / 2, results.key_frames(clip))] = True
    if options.by_tolerance:
        is_key &= ~binary_opening(is_key, np.ones(DENSE_RUN))
    times, between, key_frames = times[is_sample], times[~is_sample], times[is_key]

    matrices = np.empty((1 + len(obj.pose.bones), len(times), 4, 4), np.float32)
    for part in chunks(len(times), len(matrices), at_least=64):
        with playing.solo(obj, played):
            bones, placements = evaluator.matrices([obj], times[part])
        matrices[:, part] = np.concatenate([placements, bones], 1).transpose(1, 0, 3, 2)
        yield "Playing the action"
    for row, joint in np.argwhere(~np.isfinite(matrices).all((2, 3)).T):
        name = [obj, *obj.pose.bones][joint].name
        raise KeyposeError('"{}" has a pose that is not finite at frame {}', name, times[row])

    # A result goes by its source's name, unless the user has given it another.
    renamed = results.SUFFIX not in clip.action.name
    name = (clip if renamed else source).action.name
    return Take(obj, name, options, times, between, key_frames, matrices)
