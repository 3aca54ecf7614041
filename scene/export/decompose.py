"""Decomposing Blender's matrices into a tree of nodes with a translation, rotation and scale.

Such a node cannot hold shear. The axes are made orthogonal about Y, which keeps a bone's head and
tail exact. Matrices are (T, 4, 4), and a transform is the (10, T) components of a pose.
"""

import numpy as np

from ...core.math.rotations import cross, from_matrix, norm
from ...core.model.rig import LOCATION, ROTATION, SCALE
from ...core.steps import Array, Steps

COLLAPSED = 1e-9  # an axis this short has no direction


def node_tree(matrices: Array, parents: Array, allowed_shear: Array) -> Steps[tuple[Array, Array]]:
    """The nodes' parents and their (10, J, T) pose, for (J, T, 4, 4) matrices, parents first.

    Joint 0 is in world space, and the others are in its space. A bone that would
    need more than its allowed shear under its parent moves up to an ancestor where it needs less.
    """
    parents = parents.copy()
    pose = np.empty((10, *matrices.shape[:2]), np.float32)
    # Each bone is placed relative to its parent's decomposed transform, so errors do not add up.
    inverses = np.empty_like(matrices)
    inverses[0] = np.eye(4)
    pose[:, 0], inverse = _decomposed(matrices[0].astype(float))
    to_node = inverse @ matrices[0]
    for joint in range(1, len(matrices)):
        wanted = to_node @ matrices[joint]
        ancestor = parents[joint]
        relative = {ancestor: inverses[ancestor] @ wanted}
        shears = {ancestor: _shear(relative[ancestor])}
        while shears[ancestor] > allowed_shear[joint] and ancestor:
            ancestor = parents[ancestor]
            relative[ancestor] = inverses[ancestor] @ wanted
            shears[ancestor] = _shear(relative[ancestor])
        acceptable = max(allowed_shear[joint], 2 * min(shears.values()))
        ancestor = parents[joint] = next(
            ancestor for ancestor in shears if shears[ancestor] <= acceptable
        )
        pose[:, joint], inverse = _decomposed(relative[ancestor])
        inverses[joint] = inverse @ inverses[ancestor]
        yield "Converting the poses"
    return parents, pose


def _unit(vectors: Array, otherwise: Array | float = 0.0) -> Array:
    lengths = norm(vectors)
    return np.where(lengths > COLLAPSED, vectors / np.maximum(lengths, COLLAPSED), otherwise)


def _columns(matrices: Array) -> Array:
    """(4, 3, T): the three axes and the origin."""
    return np.ascontiguousarray(matrices[:, :3].T)


def _shear(matrices: Array) -> float:
    """The largest cosine between two axes."""
    axes = _unit(_columns(matrices)[:3].swapaxes(0, 1))
    return float(np.abs((axes * axes[:, [1, 2, 0]]).sum(0)).max())


def _decomposed(matrices: Array) -> tuple[Array, Array]:
    """The nearest transform with the same origin and Y axis, and its inverse matrices."""
    x, y, z, origin = columns = _columns(matrices).astype(float)
    normal = cross(z, x)
    along = _unit(y, _unit(normal, np.eye(3)[:, [1]]))
    mirror = np.where((normal * y).sum(0) < 0, -1, 1)
    forward = cross(_unit(x) * mirror + cross(along, _unit(z)), along)
    forward = _unit(forward, _unit(cross(np.eye(3)[:, np.abs(along).argmin(0)], along)))
    axes = np.array([cross(along, forward), along, forward])
    scale = (axes * columns[:3]).sum(1)

    transform = np.empty((10, len(matrices)))
    transform[LOCATION], transform[ROTATION], transform[SCALE] = origin, from_matrix(axes), scale
    rows = axes / np.where(np.abs(scale) > COLLAPSED, scale, np.inf)[:, None]
    inverse = np.zeros_like(matrices)
    inverse[:, :3, :3] = np.moveaxis(rows, 2, 0)
    inverse[:, :3, 3] = -(rows * origin).sum(1).T
    inverse[:, 3, 3] = 1
    return transform, inverse
