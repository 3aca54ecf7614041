"""Detects a script's edits that Blender has not evaluated yet.

A frame change evaluates them without calling the update handlers, so they look like playback.
"""

import bpy


def has_edits(scene: bpy.types.Scene, kind: str) -> bool:
    """Whether a block of this `id_type` has unevaluated edits. Call it before a frame change.

    The graph must not be asked which one: until it is rebuilt, it points at deleted blocks.
    """
    # A render changes frames from a thread of its own, and a stage is not the user's scene.
    if bpy.app.is_job_running("RENDER") or scene != bpy.context.scene:
        return False
    graphs = (layer.depsgraph for layer in scene.view_layers)
    return any(graph and graph.id_type_updated(kind) for graph in graphs)
