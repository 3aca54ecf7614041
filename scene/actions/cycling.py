"""Making a result of one cycle repeat by itself."""

import bpy
import numpy as np

from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from . import arcs, copying, keys, splicing, strides
from .slots import Clip


def cut(curve: bpy.types.FCurve, ends: Array) -> Array:
    """The curve's keys between two frames, with a key inserted on each of the two."""
    all_keys = splicing.with_keys_at(curve, np.unique(ends), np.arange(np.ceil(ends[0]), ends[1]))
    frames = all_keys["co"][:, 0]
    return all_keys[(frames >= ends[0] - SAME_FRAME) & (frames <= ends[1] + SAME_FRAME)]


def repeat(
    clip: Clip,
    start: float,
    end: float,
    travelling: set[tuple[str, int]],
    circling: dict[tuple[str, int], tuple[float, float]],
) -> None:
    """Add Cycles modifiers. The `travelling` curves repeat with an offset.

    The `circling` curves go on round an arc instead, each with its centre and phase.
    """
    for curve in clip.curves:
        if keys.points(curve) and np.allclose(curve.range(), (start, end), 0, SAME_FRAME):
            _remove_cycles(curve)
            if arc := circling.get((curve.data_path, curve.array_index)):
                arcs.add(curve, *arc)
            elif not curve.modifiers:
                cycles = curve.modifiers.new("CYCLES")
                if (curve.data_path, curve.array_index) in travelling:
                    cycles.mode_before = cycles.mode_after = "REPEAT_OFFSET"
    action = clip.action
    action.use_frame_range = action.use_cyclic = True
    action.frame_range = start, end
    strides.note(action)


def stop(clip: Clip, source: Clip) -> None:
    """Undo `repeat`, except on the curves that have modifiers in the source."""
    with_modifiers = {(source.path_of(c), c.array_index) for c in source.curves if c.modifiers}
    for curve in clip.curves:
        if (curve.data_path, curve.array_index) not in with_modifiers:
            _remove_cycles(curve)
    strides.forget(clip.action)
    for name in copying.ACTION_SETTINGS:
        setattr(clip.action, name, getattr(source.action, name))


def period(clip: Clip) -> float:
    """The length of a lap in frames, or zero if the clip is no loop."""
    action = clip.action
    return float(action.frame_end - action.frame_start) * action.use_cyclic * action.use_frame_range


def _remove_cycles(curve: bpy.types.FCurve) -> None:
    for modifier in [m for m in curve.modifiers if m.type == "CYCLES"] + arcs.of(curve):
        curve.modifiers.remove(modifier)
