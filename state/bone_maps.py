"""The bone map that the panel shows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import bpy

from ..core.errors import KeyposeError
from .cache import Cache

if TYPE_CHECKING:
    from ..core.body.humanoid import Pair
    from ..core.steps import Steps


class BoneMap(NamedTuple):
    pairs: list[Pair]
    problem: str = ""  # why there are no pairs


_latest: Cache[BoneMap] = Cache()


def shown(capture: bpy.types.Object, character: bpy.types.Object) -> BoneMap | None:
    return _latest.get((), _request(capture, character))


def find(capture: bpy.types.Object, character: bpy.types.Object) -> Steps[None]:
    from ..scene.retargeting import flow

    try:
        bone_map = BoneMap((yield from flow.pairs(capture, character)))
    except KeyposeError as error:  # the user can still pair the bones by hand
        bone_map = BoneMap([], error.message)
    _latest.put((), _request(capture, character), bone_map)


def _request(capture: bpy.types.Object, character: bpy.types.Object) -> tuple[object, ...]:
    """What the map depends on. Posing the rigs leaves it as it is."""
    from ..scene.retargeting import stored_map

    rigs = ((rig.session_uid, *rig.data.bones.keys()) for rig in (capture, character))
    return (*rigs, *stored_map.corrections(capture, character).items())
