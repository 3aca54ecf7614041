"""Makes an FBX self-contained: its images are inside it, and it names no folder."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .fbx_tree import Node

FILE_FIELDS = {"FileName", "Filename", "RelativeFilename"}
DOCUMENT_PATHS = {
    "DocumentUrl",
    "SrcDocumentUrl",
    "Original|FileName",
    "Original|ApplicationNativeFile",
}


class Picture(NamedTuple):
    suffix: str
    content: bytes  # empty if the image's file is missing


def embed(root: Node, picture_of: Callable[[str], Picture]) -> None:
    """`picture_of` takes an image's name, which its `Video` has too."""
    file_names: dict[str, str] = {}
    for video in root.all("Objects", "Video"):
        name = video[1].partition("\0")[0]
        picture = picture_of(name)
        file_name = file_names[video[1]] = _file_name(name, picture.suffix, file_names)
        _point_at(video, file_name)
        if picture.content:
            video.find("Content").set(picture.content)
    for texture in root.all("Objects", "Texture"):
        _point_at(texture, file_names[texture.find("Media")[0]])
    for row in root.all("FBXHeaderExtension", "SceneInfo", "Properties70", "P"):
        if row[0] in DOCUMENT_PATHS:
            _set_text(row, "")
    for row in root.all("Definitions", "ObjectType", "PropertyTemplate", "Properties70", "P"):
        if row[0] == "Path":
            _set_text(row, "")


def _file_name(name: str, suffix: str, taken: Mapping[str, str]) -> str:
    """Importers unpack images by these names, so they must differ on any file system."""
    stem = re.sub(r"[^\w-]+", "_", re.sub(r"(?i)\.(png|jpe?g)$", "", name))
    while f"{stem}{suffix}".lower() in map(str.lower, taken.values()):
        stem += "_"
    return f"{stem}{suffix}"


def _point_at(node: Node, file_name: str) -> None:
    for field in node.children:
        if field.name in FILE_FIELDS:
            field.set(file_name)
    for row in node.all("Properties70", "P"):
        if row[0] == "Path":
            _set_text(row, file_name)


def _set_text(row: Node, text: str) -> None:
    row.set(*(row[index] for index in range(4)), text)
