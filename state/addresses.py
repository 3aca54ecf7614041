"""The memory addresses of the data that paused work refers to.

Blender frees curves and bones without telling Python, and reading them afterwards crashes it. So
work resumes only if everything that existed when it paused still exists.
"""

import bpy

from ..scene.actions.stack import detail_of
from .clips import obstacle, subject_of


def around(obj: bpy.types.Object) -> set[int]:
    """Of the file's objects and actions, and of the joints and curves of the object's subject."""
    from ..scene import results

    blocks = (*bpy.data.objects, *bpy.data.actions, *bpy.data.shape_keys)
    addresses = {block.session_uid for block in blocks}  # an address may be used again
    if obstacle(obj):
        return addresses
    subject = subject_of(obj)
    playing = subject.clips().values()
    clips = {*playing, *map(results.source_of, playing), *filter(None, map(detail_of, playing))}
    curves = (curve for clip in clips for curve in clip.curves)
    return addresses | {struct.as_pointer() for struct in (*subject.owners(), *curves)}
