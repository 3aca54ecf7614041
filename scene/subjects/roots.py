"""Root bones, which place a body in the world and are no part of it."""

from collections import Counter

import bpy

SAME_PLACE = 1e-3  # of the way to the hips
LOW = 0.25  # of the height of the rig: a root bone lies below this, and hips above


def root_bones(obj: bpy.types.Object) -> set[bpy.types.Bone]:
    """The bones above the hips, and the helpers that lie at the same place as the topmost.

    The hips are the first fork away from the topmost bone. They are not connected to their parent,
    carry most of the bones, and fork again further on. A chain, or an arm with a hand, has none.
    Where the hips are the topmost bone, the chest may pass for them. That only leaves out bones
    in the middle of the body, which do not change its box.
    """
    bones = obj.data.bones[:]
    child_counts = Counter(bone.parent for bone in bones)
    ancestors = {bone: bone.parent_recursive for bone in bones}
    descendant_counts = Counter(above for bone in bones for above in ancestors[bone])
    trunk = [bone for bone, count in descendant_counts.most_common() if 2 * count >= len(bones)]
    if not trunk:
        return set()
    origin = trunk[0].head_local
    near = SAME_PLACE * max((bone.head_local - origin).length for bone in trunk)
    at_origin = {bone for bone in bones if (bone.head_local - origin).length <= near}
    hips = next((bone for bone in trunk if child_counts[bone] > 1 and bone not in at_origin), None)
    if hips is None or hips.use_connect:
        return set()
    body = {bone for bone in bones if hips in ancestors[bone]}
    if all(child_counts[bone] < 2 for bone in body):
        return set()
    return {*ancestors[hips], *(at_origin - body)}


def has_root(obj: bpy.types.Object) -> bool:
    """Whether a top bone carries most of the rig and is no part of the body.

    Such a bone deforms nothing, or lies low. A control rig's root may carry by constraints alone.
    """
    bones = obj.data.bones
    up = obj.matrix_world.to_3x3().row[2]
    heights = [bone.head_local @ up for bone in bones]
    low = min(heights, default=0) + LOW * (max(heights, default=0) - min(heights, default=0))
    above_hips = root_bones(obj)
    for bone in (bone for bone in bones if not bone.parent):
        carries_most = 2 * len(bone.children_recursive) >= len(bones)
        is_low = bone.head_local @ up <= low
        # Hips may lie low too, in a rest pose that does not stand. But they fork into limbs.
        forks = sum(len(child.children_recursive) > 1 for child in bone.children) > 1
        is_under_hips = is_low and bone in above_hips and not forks
        if carries_most and (is_under_hips or not bone.use_deform):
            return True
        if is_low and bone.children and bone.name.casefold() == "root":
            return True
    return False
