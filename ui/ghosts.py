"""The viewport's overlay: nearby key poses as onion skins, and the source as a ghost."""

from contextlib import suppress

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..core.errors import KeyposeError
from ..core.steps import Array
from ..operators.pins import current_frame
from ..state import key_poses, skeletons
from ..state.clips import clip_of, focus, source_of
from . import theme

MAIN_WIDTH, BREAKDOWN_WIDTH, SOURCE_WIDTH = 3, 1, 1.5  # pixels


def draw(context: bpy.types.Context) -> None:
    obj, settings, colors = focus(context), context.scene.keypose, theme.colors()
    result, source = clip_of(obj), source_of(obj)
    if result == source:
        return
    now = current_frame(obj, context.scene)
    with suppress(KeyposeError):  # a rig scaled to nothing has no ghosts
        if settings.show_ghosts:
            before, after = key_poses.neighbours(result, now, settings.ghost_count)
            frames, offsets = np.r_[before, after], np.r_[-len(before) : 0, 1 : len(after) + 1]
            tints = np.where(offsets[:, None] < 0, colors.before, colors.after)
            alphas = 0.9 - 0.7 * (np.abs(offsets) - 1) / settings.ghost_count
            is_main = np.isin(frames, key_poses.frames(result, main_only=True))
            if len(frames) and (skins := skeletons.onion_skin.at(obj, result, frames)) is not None:
                for chosen, width in ((~is_main, BREAKDOWN_WIDTH), (is_main, MAIN_WIDTH)):
                    _lines(skins[chosen], np.c_[tints, alphas][chosen], width)
        if settings.show_source:
            shown = key_poses.time_map(result).to_source(np.array([now], float))
            ghost = skeletons.source_ghost.at(obj, source, shown)
            _lines(ghost, np.array([(*colors.source, 0.9)]), SOURCE_WIDTH)


def _lines(bones: Array | None, colors: Array, width: float) -> None:
    if bones is None or not len(bones):
        return
    shader = gpu.shader.from_builtin("POLYLINE_FLAT_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * bpy.context.preferences.system.ui_scale)
    content = {
        "pos": bones.reshape(-1, 3),
        "color": np.repeat(colors.astype(np.float32), bones.shape[1] * 2, 0),
    }
    gpu.state.blend_set("ALPHA")
    batch_for_shader(shader, "LINES", content).draw(shader)
    gpu.state.blend_set("NONE")
