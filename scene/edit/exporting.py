"""Blender's glTF exporter writes each action alone, so it is handed the layers merged."""

from contextlib import ExitStack
from typing import Any

import bpy

from .. import playing, records, results, unkeyed
from ..actions import held_by, stack
from . import layers

_undo = ExitStack()
_halves: set[str] = set()


def merge_all() -> None:
    restore()
    for block in [block for block in unkeyed.animatable() if not block.library]:
        for holder in playing.holders(block):
            poses = held_by(holder)
            if poses and (detail := stack.detail_of(poses)):
                merged = layers.merged(block, poses)
                merged.action.pop(records.PROPERTY, None)
                merged.action.name = poses.action.name.replace(results.POSES, results.SUFFIX)
                _undo.callback(bpy.data.actions.remove, merged.action)
                _undo.enter_context(stack.without_detail(block.animation_data, holder))
                _undo.enter_context(playing.swapped(block, holder, merged))
                _halves.update({poses.action.name, detail.action.name})


def restore() -> None:
    _undo.close()
    _halves.clear()


class Extension:
    """Leaves out the single layers, which the exporter finds among the file's actions."""

    def gather_gltf_hook(self, _scene: int, _scenes: Any, animations: Any, _settings: Any) -> None:
        animations[:] = [each for each in animations if each.name not in _halves]
