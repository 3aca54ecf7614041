"""Converting skeletons from quaternions to the Euler angles that FBX needs.

Each bone's angles are relative to its rest pose, in the order that stays furthest from gimbal lock.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.math import rotations
from ...core.model.rig import LOCATION, ROTATION, Rig
from ...core.steps import Array
from ...formats.fbx import ORDERS
from ..export.skeleton import Skeleton

LOCKED = 1e-4  # keeps the risk of a pose in gimbal lock finite


def with_eulers(skeletons: list[Skeleton], is_bone: Array, is_shared: bool) -> list[Skeleton]:
    """For all takes of one subject. The rest rotations become the rig's offsets.

    Objects keep plain XYZ angles, since Blender's importers blend them that way. If the file
    `is_shared`, the orders follow from the rest pose alone, since all takes must have the same.
    """
    rig = skeletons[0].rig
    rest = np.where(is_bone, rig.still[ROTATION], np.eye(4, 1))
    all_poses = np.dstack([rig.still, *(skeleton.pose for skeleton in skeletons)]).astype(float)
    inverse_rest = rotations.conjugate(rest)[..., None]
    all_poses[LOCATION] = rotations.rotated(inverse_rest, all_poses[LOCATION])
    all_poses[ROTATION] = rotations.multiply(inverse_rest, all_poses[ROTATION])

    orders = _usual_orders(rig) if is_shared else _safest_orders(all_poses[ROTATION])
    modes = np.where(is_bone, orders, "XYZ").tolist()
    offsets = rig.offsets.copy()
    rest_matrices = Rotation.from_quat(rest.T, scalar_first=True).as_matrix()
    offsets[:, :3, :3] = rig.offsets[:, :3, :3] @ rest_matrices
    rig = replace(rig, modes=modes, offsets=offsets)
    still, *poses = np.split(
        all_poses, np.cumsum([1, *(skeleton.pose.shape[2] for skeleton in skeletons[:-1])]), 2
    )
    for pose in (still, *poses):
        for mode, joints in rig.by_mode.items():
            quaternions = pose[ROTATION, joints]
            angles = rotations.from_quaternion(mode, quaternions, np.zeros_like(quaternions))
            pose[ROTATION, joints] = rotations.continuous(mode, angles)

    rig, converted = replace(rig, still=still[..., 0].astype(np.float32)), []
    for skeleton, pose in zip(skeletons, poses, strict=True):
        keyed = skeleton.keyed.copy()
        keyed[ROTATION.stop - 1] = False
        converted.append(replace(skeleton, rig=rig, keyed=keyed, pose=pose.astype(np.float32)))
    return converted


def _usual_orders(rig: Rig) -> Array:
    """(J,): orders whose middle angle seldom nears 90°, for a rig with quaternions.

    A limb bends far but twists little, so its own axis is the middle one. A bone that carries most
    of the body turns freely about the vertical, so that axis comes last.
    """
    turns = Rotation.from_quat(rig.still[ROTATION].T, scalar_first=True).as_matrix()
    axes = rig.offsets[:, :3, :3] @ turns
    for joint in range(1, len(rig)):
        axes[joint] = axes[rig.parents[joint]] @ axes[joint]
    orders = np.full(len(rig), "XYZ")
    for joint in np.flatnonzero(2 * rig.subtree.sum(1) > len(rig)).tolist():
        # Rounded, or noise would choose between two axes that are as near.
        upright = np.abs(axes[joint, 2]).round(2).argmax()
        orders[joint] = ("ZYX", "XZY", "XYZ")[upright]
    return orders


def _safest_orders(quaternions: Array) -> Array:
    """(J,) for (4, J, T) quaternions: the order whose middle angle keeps furthest from 90°."""
    axes = np.empty((3, 3, *quaternions.shape[1:]))
    rotations.to_matrix(rotations.QUATERNION, quaternions, axes)
    sines = (axes[first, last] for first, _, last, _ in map(rotations.euler_axes, ORDERS))
    # Near gimbal lock, the outer angles move by the inverse of the middle one's cosine.
    risks = [np.mean(1 / (1 + LOCKED - sine**2), 1) for sine in sines]
    return np.array(ORDERS)[np.round(risks, 2).argmin(0)]
