"""A script's edits that Blender has yet to evaluate.

A frame change takes them along without an update of their own, so they would look like playback.
"""

import bpy


def has_edits(scene: bpy.types.Scene, kind: str) -> bool:
    """Whether any block of this `id_type` waits, when the frame is about to change.

    The graph must not be asked which one: until it is rebuilt, it points at deleted blocks.
    """
    # A render changes frames from a thread of its own, and a stage is not the user's scene.
    if bpy.app.is_job_running("RENDER") or scene != bpy.context.scene:
        return False
    graphs = (layer.depsgraph for layer in scene.view_layers)
    return any(graph and graph.id_type_updated(kind) for graph in graphs)
