"""Sparse glTF. Blender's exporter writes the model, and the animation is fitted to its nodes."""

from ...formats import unit_scale
from ...formats.glb import GlbDocument, Sampler
from ..export.format import Format
from ..export.refit import frame_rate
from ..export.takes import Take
from .model import export_model, left_out
from .nodes import animate_nodes, animate_numbers


def _add(document: GlbDocument, name: str, channels: list[Sampler], takes: list[Take]) -> int:
    start = min(take.times[0] for take in takes)
    return document.add_animation(name, channels, takes[0].interpolation, start, frame_rate())


GLTF = Format(
    "glTF",
    export_model,
    animate_nodes,
    animate_numbers,
    _add,
    left_out,
    apply_scale=unit_scale.in_glb,
    to_metres=unit_scale.glb_to_metres,
)
export, export_clips = GLTF.export, GLTF.export_clips
