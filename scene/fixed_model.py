"""Work on a character's model that a batch does once, though it reopens the file for each clip."""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import bpy
import numpy as np

Answer = TypeVar("Answer")

# The model's identity, and the `session_uid` of each object from before it was opened.
_expected: ContextVar[tuple[Hashable, set[int]] | None] = ContextVar("expected", default=None)
_latest: dict[Hashable, tuple[Hashable, Any]] = {}  # by question: the model's state, and the answer


@contextmanager
def expected(identity: Hashable) -> Iterator[None]:
    """Promise that the next file has the same meshes and materials whenever `identity` is equal."""
    token = _expected.set((identity, {obj.session_uid for obj in bpy.data.objects}))
    try:
        yield
    finally:
        _expected.reset(token)


def once(
    question: Hashable, objects: Collection[bpy.types.Object], work: Callable[[], Answer]
) -> Answer:
    """What `work` returns, or returned last time for these objects of the expected model."""
    identity, earlier_objects = _expected.get() or (None, set())
    if identity is None or any(obj.session_uid in earlier_objects for obj in objects):
        return work()
    bpy.context.view_layer.update()
    state = identity, bpy.context.scene.frame_current, frozenset(map(_state, objects))
    if question not in _latest or _latest[question][0] != state:
        _latest[question] = state, work()
    answer: Answer = _latest[question][1]
    return answer


def _state(obj: bpy.types.Object) -> Hashable:
    """What a clip can change: an object's place, its shapes and lens, and its bones by a root."""
    bones = obj.data.bones if obj.type == "ARMATURE" else ()
    shape_keys = getattr(obj.data, "shape_keys", None)
    return (
        obj.name_full,
        np.array([obj.matrix_world, obj.matrix_basis]).tobytes(),
        tuple((bone.name, bone.parent and bone.parent.name) for bone in bones),
        tuple(key.value for key in shape_keys.key_blocks) if shape_keys else (),
        obj.data.lens if obj.type == "CAMERA" else None,
    )
