"""The transforms of joints, as Blender plays them. A joint's owner is an object or a pose bone."""

from typing import Any

import bpy
import numpy as np

from ...core.model.kinematics import heads_and_tails
from ...core.steps import Array, Steps, chunks
from ..actions import Clip, Clips, staging
from ..subjects import joints
from ..subjects.tails import tails_of

PLAYING = "Playing the action"


def played(owners: list[Any], times: Array, size: float) -> Array:
    """(J, 4, 3, T): the world transforms in rig sizes, with whatever is assigned now."""
    objects, columns = _objects_and_columns(owners)
    world = in_world(*staging.matrices(objects, times), size)
    return np.ascontiguousarray(world[:, columns].transpose(1, 2, 3, 0))


def in_world(bones: Array, placements: Array, size: float) -> Array:
    """(T, objects + bones, 4, 3): world transforms in rig sizes, from `staging.matrices`."""
    placements = (placements / size).astype(np.float32)
    placed = (
        bones.reshape(len(bones), 4 * bones.shape[1], 4) @ placements[:, 0]
    )  # one product for each frame
    return np.concatenate([placements, placed.reshape(bones.shape)], 1)[..., :3]


def object_space_matrices(owners: list[Any], clips: Clips, times: Array) -> Steps[Array]:
    """(J, T, 4, 4) with the clips alone: the first joint in the world, the others in its space."""
    objects, columns = _objects_and_columns(owners)
    matrices = np.empty((len(owners), len(times), 4, 4), np.float32)
    for chunk in chunks(len(times), len(owners), at_least=64):
        with staging.alone(clips):
            bones, placements = staging.matrices(objects, times[chunk])
        if len(objects) > 1 and np.isfinite(placements).all():
            placements[:, 1:] = placements[:, 1:] @ np.linalg.pinv(placements[:, :1])
        transposed = np.concatenate([placements, bones], 1)[:, columns]
        matrices[:, chunk] = transposed.transpose(1, 0, 3, 2)
        yield PLAYING
    return matrices


def bone_ends(obj: bpy.types.Object, clip: Clip, frames: Array) -> Steps[Array]:
    """(bones, 2, 3, T): the head and tail of every pose bone in rig sizes, with the clip alone."""
    size, ends = joints.rig_size(obj), []
    tails = tails_of(obj, [bone.bone for bone in obj.pose.bones])
    for chunk in chunks(len(frames), len(obj.pose.bones)):
        with staging.alone({obj: clip}):
            world = played(obj.pose.bones[:], np.asarray(frames[chunk], float), size)
        ends.append(heads_and_tails(world, tails))
        yield PLAYING
    return np.concatenate(ends, -1)


def _objects_and_columns(owners: list[Any]) -> tuple[list[bpy.types.Object], list[int]]:
    """The objects to play, and each owner's place among them followed by the first one's bones."""
    objects = list(dict.fromkeys(owner.id_data for owner in owners))
    evaluated = [*objects, *(objects[0].pose.bones if objects[0].pose else ())]
    columns = {owner: column for column, owner in enumerate(evaluated)}
    return objects, [columns[owner] for owner in owners]
