"""What is too slow to work out at every redraw, kept until the data behind it is edited.

Values are plain data. Undo and deletion would leave a reference into Blender's data dangling.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import bpy

from ..scene.actions import pending

T = TypeVar("T")

_caches: list["Cache"] = []
_watching = True


class Cache(Generic[T]):
    """Holds one value, keyed by some data-blocks and a request. Editing a block drops it."""

    def __class_getitem__(cls, _type: Any) -> type:
        # `typing` would remember the class, and so keep bpy alive, which crashes the module's exit.
        return cls

    def __init__(self) -> None:
        self.drop()
        _caches.append(self)

    def drop(self) -> None:
        self.blocks: tuple[int, ...] = ()
        self.kinds: set[str] = set()
        self._request: Hashable = None
        self._value: T | None = None

    def get(self, blocks: tuple[bpy.types.ID, ...], request: Hashable = None) -> T | None:
        return self._value if self._holds(blocks, request) else None

    def put(self, blocks: tuple[bpy.types.ID, ...], request: Hashable, value: T) -> None:
        self.blocks, self._request, self._value = _identify(blocks), request, value
        self.kinds = {block.id_type for block in blocks}

    def fetch(
        self, blocks: tuple[bpy.types.ID, ...], request: Hashable, compute: Callable[[], T]
    ) -> T:
        if not self._holds(blocks, request):
            self.put(blocks, request, compute())
        return self._value  # type: ignore[return-value]

    def _holds(self, blocks: tuple[bpy.types.ID, ...], request: Hashable) -> bool:
        return (self.blocks, self._request) == (_identify(blocks), request)


def _identify(blocks: tuple[bpy.types.ID, ...]) -> tuple[int, ...]:
    return tuple(block.session_uid for block in blocks)


@contextmanager
def unwatched() -> Iterator[None]:
    """Keep the caches during our own action swaps, which look like edits to Blender."""
    global _watching  # noqa: PLW0603
    bpy.context.view_layer.update()
    _watching = False
    try:
        yield
    finally:
        bpy.context.view_layer.update()
        _watching = True


@bpy.app.handlers.persistent
def drop_edited(_scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if _watching and any(cache.blocks for cache in _caches):
        edited = {update.id.original.session_uid for update in depsgraph.updates}
        for cache in _caches:
            if not edited.isdisjoint(cache.blocks):
                cache.drop()


@bpy.app.handlers.persistent
def drop_pending(scene: bpy.types.Scene, _depsgraph: None) -> None:
    if not _watching:
        return
    kinds = {kind for cache in _caches for kind in cache.kinds}
    edited = {kind for kind in kinds if pending.has_edits(scene, kind)}
    for cache in _caches:
        if not edited.isdisjoint(cache.kinds):
            cache.drop()


@bpy.app.handlers.persistent
def clear(*_: Any) -> None:
    for cache in _caches:
        cache.drop()
