"""The objects that an armature's bones carry."""

from collections.abc import Iterator

import bpy
import numpy as np

from ...core.steps import Array
from ..actions import Clips, playing, staging
from .objects import corners
from .sockets import sockets
from .subject import animated

CARRYING = {"CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE"}
POSES = 60  # how many poses are sampled for a prop that moves relative to its bone


def carried(
    obj: bpy.types.Object, clips: Clips, skinned: list[bpy.types.Object]
) -> Iterator[tuple[bpy.types.Object, str, Array]]:
    """Each prop, its bone ("" for the armature itself), and (N, 3) points in that one's space."""
    attachments = [
        (prop, bone, links)
        for prop in bpy.context.scene.objects
        for bone, links in holds_on(prop, obj)
        if bone or prop not in skinned
    ]
    unseen = sockets(prop for prop, _, _ in attachments)
    attachments = [attachment for attachment in attachments if attachment[0] not in unseen]
    if not attachments:
        return
    props = list(dict.fromkeys(prop for prop, _, _ in attachments))
    moves_itself = any(
        animated(link.id_data) or link.id_data.constraints for *_, w in attachments for link in w
    )
    first, last = clips[obj].action.curve_frame_range if obj in clips else (0, 0)
    times = playing.scene_frames(obj, np.linspace(first, last, POSES if moves_itself else 3))
    bones, placements = staging.matrices([obj, *props], times)
    for prop, bone, links in attachments:
        holder = placements[:, 0]
        if bone:
            holder = bones[:, obj.pose.bones.find(bone)] @ holder
        prop_world = placements[:, 1 + props.index(prop)]
        held = np.isfinite(holder + prop_world).all((1, 2))
        held[held] = np.linalg.det(holder[held]) != 0
        for link in links:
            held &= _is_on(link, times)
        if held.any():
            box = np.append(corners(prop), np.ones((8, 1)), 1)
            yield (
                prop,
                bone,
                (box @ prop_world[held] @ np.linalg.inv(holder[held])).reshape(-1, 4)[:, :3],
            )


def holds_on(
    prop: bpy.types.Object, obj: bpy.types.Object, way: tuple = ()
) -> Iterator[tuple[str, tuple]]:
    """Each bone that the prop hangs from, with the children and constraints on the way there."""
    if prop == obj or any(link.id_data == prop for link in way):
        return
    links = [(prop, prop.parent, prop.parent_bone if prop.parent_type == "BONE" else "")]
    for constraint in prop.constraints:
        if constraint.type in CARRYING and constraint.enabled:
            targets = getattr(constraint, "targets", [constraint])
            links += [(constraint, aim.target, aim.subtarget) for aim in targets]
    for link, target, bone in links:
        if target == obj:
            yield bone if bone in obj.pose.bones else "", (*way, link)
        elif target:
            yield from holds_on(target, obj, (*way, link))


def _is_on(link: bpy.types.Object | bpy.types.Constraint, times: Array) -> Array:
    """When the link has influence. A prop that was put down must not count as carried."""
    if isinstance(link, bpy.types.Object):
        return np.ones(len(times), bool)
    path, data = link.path_from_id("influence"), link.id_data.animation_data
    clip = playing.current(link.id_data)
    if curve := clip and clip.curves and clip.curves.find(path):
        return np.array([curve.evaluate(time) > 0 for time in times.tolist()])
    return np.full(len(times), link.influence > 0 or bool(data and data.drivers.find(path)))
