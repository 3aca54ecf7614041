"""A skeleton with Euler angles that start from each bone's rest pose, in its safest order."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.math import rotations
from ...core.model.rig import LOCATION, ROTATION
from ...core.steps import Array
from ...formats.fbx import ORDERS
from ..export.skeleton import Skeleton

LOCKED = 1e-4  # bounds what one pose in gimbal lock counts for


def with_eulers(skeletons: list[Skeleton], is_bone: Array) -> list[Skeleton]:
    """For all takes of one subject. The rest rotations become the rig's offsets.

    Objects keep plain XYZ angles, since Blender's importers blend them that way.
    """
    rig = skeletons[0].rig
    rest = np.where(is_bone, rig.still[ROTATION], np.eye(4, 1))
    whole = np.dstack([rig.still, *(each.pose for each in skeletons)]).astype(float)
    back = rotations.conjugate(rest)[..., None]
    whole[LOCATION] = rotations.rotated(back, whole[LOCATION])
    whole[ROTATION] = rotations.multiply(back, whole[ROTATION])

    modes = np.where(is_bone, _safest_orders(whole[ROTATION]), "XYZ").tolist()
    offsets = rig.offsets.copy()
    turned = Rotation.from_quat(rest.T, scalar_first=True).as_matrix()
    offsets[:, :3, :3] = rig.offsets[:, :3, :3] @ turned
    rig = replace(rig, modes=modes, offsets=offsets)
    still, *poses = np.split(whole, np.cumsum([1, *(s.pose.shape[2] for s in skeletons[:-1])]), 2)
    for pose in (still, *poses):
        for mode, joints in rig.by_mode.items():
            turns = pose[ROTATION, joints]
            angles = rotations.from_quaternion(mode, turns, np.zeros_like(turns))
            pose[ROTATION, joints] = rotations.continuous(mode, angles)

    rig, found = replace(rig, still=still[..., 0].astype(np.float32)), []
    for skeleton, pose in zip(skeletons, poses, strict=True):
        keyed = skeleton.keyed.copy()
        keyed[ROTATION.stop - 1] = False
        found.append(replace(skeleton, rig=rig, keyed=keyed, pose=pose.astype(np.float32)))
    return found


def _safest_orders(turns: Array) -> Array:
    """(J,) for (4, J, T) quaternions: the order whose middle angle keeps furthest from 90°."""
    axes = np.empty((3, 3, *turns.shape[1:]))
    rotations.to_matrix(rotations.QUATERNION, turns, axes)
    sines = (axes[first, last] for first, _, last, _ in map(rotations.euler_axes, ORDERS))
    # Near gimbal lock, the outer angles move by the inverse of the middle one's cosine.
    risks = [np.mean(1 / (1 + LOCKED - sine**2), 1) for sine in sines]
    return np.array(ORDERS)[np.round(risks, 2).argmin(0)]
