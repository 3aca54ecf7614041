"""Dependencies through parents, constraints and drivers: what a rig reads, and what reads it."""

import re
from collections.abc import Iterable, Iterator

import bpy
import numpy as np

from ...core.steps import Array
from .subject import CUSTOM

NAMED_BONE = re.compile(r'bones\["((?:[^"\\]|\\.)*)"\]')
COMPONENT = re.compile(r"(location|rotation_\w+|scale)\.[wxyz]")
POINTERS = {
    "target": "subtarget",
    "pole_target": "pole_subtarget",
    "space_object": "space_subtarget",
}


def asked(obj: bpy.types.Object, names: list[str], parents: Array, plain: Array) -> Array:
    """(J,) mask of the joints that Blender must pose: those we cannot predict, and their inputs.

    The joints are the object and the named bones. The `plain` ones inherit their parent's whole
    transform.
    """
    needed, joints = ~plain, {name: joint for joint, name in enumerate(names, 1)}
    needed[1:] |= [bool(obj.pose.bones[name].constraints) for name in names]
    for block, name in _references(obj):
        if name is None or not (block in {obj, obj.data} or _is_independent(block, obj)):
            return np.ones(len(plain), bool)
        if block in {obj, obj.data} and name in joints:
            needed[[joints[bone.name] for bone in with_handles(obj.data.bones[name])]] = True
    for joint in range(len(needed) - 1, 0, -1):
        needed[parents[joint]] |= needed[joint]
    needed[0] = True
    return needed


def reads_any_bone(obj: bpy.types.Object) -> bool:
    """Whether a driver's path does not say which bone it leads to."""
    return any(name is None for _, name in _references(obj))


def drivers(*blocks: bpy.types.ID | None) -> list[bpy.types.FCurve]:
    animation = (getattr(block, "animation_data", None) for block in blocks)
    return [curve for data in animation if data for curve in data.drivers]


def upstream(*blocks: bpy.types.ID) -> set[bpy.types.ID]:
    """All that the blocks follow, directly or not: parents, targets and what drivers read."""
    reached, waiting = set[bpy.types.ID](), list(blocks)
    while waiting:
        fresh = set(_followed_by(waiting.pop())) - reached
        reached |= fresh
        waiting += fresh
    return reached


def linked_rigs(
    objects: Iterable[bpy.types.Object], blocks: Iterable[bpy.types.ID]
) -> Iterator[bpy.types.Object]:
    """The scene's armatures that the objects follow, or that follow one of the blocks."""
    followed, leaders = upstream(*objects), set(blocks)
    rigs = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE")
    return (rig for rig in rigs if rig in followed or upstream(rig) & leaders)


def runs_python(curve: bpy.types.FCurve) -> bool:
    """Whether the driver runs Python, so that its inputs cannot be known."""
    return bool(curve.driver.type == "SCRIPTED" and not curve.driver.is_simple_expression)


def settings_read(curve: bpy.types.FCurve, obj: bpy.types.Object) -> set[str] | None:
    """The paths of the object's custom properties that a driver reads; None if it reads more."""
    driver, paths = curve.driver, set()
    for variable in driver.variables:
        target = variable.targets[0]
        if variable.type != "SINGLE_PROP" or target.id != obj:
            return None
        if not CUSTOM.fullmatch(target.data_path):
            return None
        paths.add(target.data_path)
    return None if driver.type == "SCRIPTED" and "frame" in driver.expression else paths


def reads_curves(obj: bpy.types.Object) -> bool:
    """Whether a constraint follows the curve of a bendy bone."""
    for constraint in (link for bone in obj.pose.bones for link in bone.constraints):
        targets = (
            obj.data.bones.get(link.subtarget) for link in getattr(constraint, "targets", ())
        )
        if getattr(constraint, "use_bbone_shape", False) or any(
            bone and bone.bbone_segments > 1 for bone in targets
        ):
            return True
    return False


def _followed_by(block: bpy.types.ID) -> Iterator[bpy.types.ID]:
    variables = (variable for curve in drivers(block) for variable in curve.driver.variables)
    yield from (target.id for variable in variables for target in variable.targets if target.id)
    if isinstance(block, bpy.types.Object):
        deformers = (getattr(modifier, "object", None) for modifier in block.modifiers)
        shape_keys = getattr(block.data, "shape_keys", None)
        yield from filter(None, (block.parent, block.data, shape_keys, *deformers))
        yield from (target for target, _ in _constraint_targets(block))


def _constraint_targets(obj: bpy.types.Object) -> Iterator[tuple[bpy.types.Object, str]]:
    """Each target of the object's and its bones' constraints, with the bone's name if any."""
    for owner in (obj, *(obj.pose.bones if obj.pose else ())):
        for constraint in owner.constraints:
            for link in (constraint, *getattr(constraint, "targets", ())):
                for pointer, bone in POINTERS.items():
                    if target := getattr(link, pointer, None):
                        yield target, getattr(link, bone, "")


def _references(obj: bpy.types.Object) -> Iterator[tuple[bpy.types.ID, str | None]]:
    """Each block that the rig reads or drives, with the bone's name: None if it can be any."""
    if obj.parent:
        yield obj.parent, ""
    yield from _constraint_targets(obj)
    for curve in drivers(obj, obj.data):
        yield obj, None if runs_python(curve) else bone_in(curve.data_path)
        for target in (read for variable in curve.driver.variables for read in variable.targets):
            if target.id:
                yield from (
                    (target.id, target.bone_target),
                    (target.id, bone_in(target.data_path)),
                )


def bone_in(path: str) -> str | None:
    """The bone's name in a data path: "" if it has none, and None if it could be any bone."""
    match = NAMED_BONE.search(path)
    if not match:
        return None if "bones" in path else ""
    rest = path[match.end() + 1 :]
    leads_on = "." in rest.partition("[")[0] and not COMPONENT.fullmatch(rest)
    return None if leads_on else str(bpy.utils.unescape_identifier(match[1]))


def _is_independent(block: bpy.types.ID, obj: bpy.types.Object) -> bool:
    """Whether the block is certain not to depend on the rig `obj`."""
    if block == obj or drivers(block, getattr(block, "data", None)):
        return False
    if not isinstance(block, bpy.types.Object):
        return True
    bones = block.pose.bones if block.pose else ()
    if block.modifiers or any(owner.constraints for owner in (block, *bones)):
        return False
    return not block.parent or _is_independent(block.parent, obj)


def with_handles(bone: bpy.types.Bone) -> list[bpy.types.Bone]:
    """A constraint can follow a bendy bone's curve, which its neighbours shape."""
    if bone.bbone_segments == 1:
        return [bone]
    handles = bone.bbone_custom_handle_start, bone.bbone_custom_handle_end
    return [bone, *filter(None, handles), *bone.children]
