"""A panel can show a picture only as an icon."""

from typing import Any

import bpy.utils.previews

_collections: list[Any] = []


def paint(name: str, pixels: Any) -> int:
    """The id of an icon with these (height, width, 4) pixels."""
    previews = _collections[0]
    icon = previews.get(name) or previews.new(name)
    icon.image_size = pixels.shape[1::-1]
    icon.image_pixels_float.foreach_set(pixels.ravel())
    return icon.icon_id


def register() -> None:
    _collections.append(bpy.utils.previews.new())


def unregister() -> None:
    bpy.utils.previews.remove(_collections.pop())
