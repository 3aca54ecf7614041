"""Rotations in Blender's modes.

Components lie on axis 0: quaternions are (w, x, y, z), axis-angles (angle, x, y, z), and Euler
angles (x, y, z, unused) whatever their order.

scipy's `Rotation` would do much of this, but takes 17 ms to turn 16,000 Euler angles into matrices
where `to_matrix` takes 0.3 ms, and the fit does that at every step.
"""

import numpy as np

from ..steps import Array

QUATERNION = "QUATERNION"
AXIS_ANGLE = "AXIS_ANGLE"
TURN = 2 * np.pi
TINY = 1e-12


def is_euler(mode: str) -> bool:
    return len(mode) == 3


def euler_axes(mode: str) -> tuple[int, int, int, int]:
    """The axes in the order that they apply, and 1 or -1 for an even or odd order."""
    first, middle, last = ("XYZ".index(axis) for axis in mode)
    return first, middle, last, 1 if (middle - first) % 3 == 1 else -1


def norm(vectors: Array, axis: int = 0) -> Array:
    """The lengths along an axis, several times faster than `np.linalg.norm`."""
    axes = list(range(vectors.ndim))
    kept = [index for index in axes if index != axes[axis]]
    return np.asarray(np.sqrt(np.einsum(vectors, axes, vectors, axes, kept)))


def unit(vectors: Array) -> Array:
    """The directions of vectors along the first axis. A zero vector stays zero."""
    return vectors / (norm(vectors) + TINY)


def cross(a: Array, b: Array) -> Array:
    """The cross product along the first axis."""
    first = a[1] * b[2] - a[2] * b[1]
    product = np.empty((3, *first.shape), first.dtype)
    product[0] = first
    np.subtract(a[2] * b[0], a[0] * b[2], out=product[1, ...])
    np.subtract(a[0] * b[1], a[1] * b[0], out=product[2, ...])
    return product


def multiply(p: Array, q: Array) -> Array:
    """The Hamilton product: the rotation `q`, and then `p`."""
    scalar = p[0] * q[0] - p[1] * q[1] - p[2] * q[2] - p[3] * q[3]
    return np.concatenate([scalar[None], p[0] * q[1:] + q[0] * p[1:] + cross(p[1:], q[1:])])


def conjugate(q: Array) -> Array:
    return np.concatenate([q[:1], -q[1:]])


def rotated(q: Array, vectors: Array) -> Array:
    """The vectors, rotated by unit quaternions."""
    twice = 2 * cross(q[1:], vectors)
    return np.asarray(vectors + q[0] * twice + cross(q[1:], twice))


def from_matrix(axes: Array) -> Array:
    """Unit quaternions for (3, 3, T) matrices, indexed [column, row], without scale or mirror."""
    m = axes / (norm(axes.astype(float), 1)[:, None] + TINY)
    m *= np.copysign(1, (cross(m[0], m[1]) * m[2]).sum(0))
    trace = m[0, 0] + m[1, 1] + m[2, 2]
    # Shepperd's method: each row is the quaternion times one of its components. Use the largest.
    table = np.empty((4, 4, len(trace)))
    table[0, 0] = 1 + trace
    table[0, 1:] = table[1:, 0] = m[1, 2] - m[2, 1], m[2, 0] - m[0, 2], m[0, 1] - m[1, 0]
    table[1:, 1:] = m + m.swapaxes(0, 1) + np.eye(3)[..., None] * (1 - trace)
    q = table[np.einsum("iit->it", table).argmax(0), :, np.arange(len(trace))].T
    return np.asarray(q / norm(q))


def log(q: Array) -> Array:
    """The quaternion logarithm: half the rotation vector, the short way round."""
    sine = norm(q[1:])
    return q[1:] * np.copysign(np.arctan2(sine, np.abs(q[0])) / np.maximum(sine, TINY), q[0])


def exp(vectors: Array) -> Array:
    """The quaternions of half rotation vectors: the inverse of `log`."""
    angle = norm(vectors)
    return np.concatenate([np.cos(angle)[None], vectors * np.sinc(angle / np.pi)])


def slerp_weights(angle: Array, share: Array | float) -> tuple[Array, Array]:
    """The weights of two unit vectors, `angle` apart, for the point at a share of their arc."""
    angle = np.maximum(angle, 1e-4)
    sine = np.sin(angle)
    return np.sin((1 - share) * angle) / sine, np.sin(share * angle) / sine


def slerp(p: Array, q: Array, share: Array | float) -> Array:
    """Spherical linear interpolation, along the shortest arc."""
    dot = (p * q).sum(0)
    first, second = slerp_weights(np.arccos(np.minimum(np.abs(dot), 1)), share)
    blend = p * first + q * np.copysign(second, dot)
    return blend / np.maximum(norm(blend), TINY)


def to_quaternion(mode: str, values: Array) -> Array:
    """Unit quaternions for a rotation property's values."""
    if mode == QUATERNION:
        length = norm(values)
        q = values / np.maximum(length, TINY)
        q[1] += length == 0  # Blender's reading of a zero quaternion
        return q
    if mode == AXIS_ANGLE:
        length = norm(values[1:])
        return exp(values[1:] * (values[0] / 2 / np.maximum(length, TINY)))
    i, j, k, parity = euler_axes(mode)
    cos, sin = np.cos(values[:3] / 2), np.sin(values[:3] / 2)
    cc, cs, sc, ss = cos[i] * cos[k], cos[i] * sin[k], sin[i] * cos[k], sin[i] * sin[k]
    sine = parity * sin[j]
    q = np.empty_like(values)
    q[0] = cos[j] * cc + sine * ss
    q[1 + i] = cos[j] * sc - sine * cs
    q[1 + j] = parity * (cos[j] * ss + sine * cc)
    q[1 + k] = cos[j] * cs - sine * sc
    return q


def from_quaternion(mode: str, q: Array, near: Array) -> Array:
    """Of all the values in this mode that give the rotation `q`, those closest to `near`."""
    if mode == QUATERNION:
        return nearest(mode, q, near)
    values = np.zeros_like(q)
    if mode == AXIS_ANGLE:
        sine = norm(q[1:])
        values[0] = 2 * np.arctan2(sine, q[0])
        values[1:] = np.where(sine > 1e-7, q[1:] / np.maximum(sine, TINY), near[1:])
        return nearest(mode, values, near)
    # Sum and difference of the outer angles stay well defined up to gimbal lock.
    i, j, k, parity = euler_axes(mode)
    w, x, y, z = q[0], q[1 + i], parity * q[1 + j], q[1 + k]
    plus, minus = np.hypot(w - y, x + z), np.hypot(w + y, x - z)
    half_sum = np.where(plus > 1e-6, np.arctan2(x + z, w - y), (near[i] + near[k]) / 2)
    half_gap = np.where(minus > 1e-6, np.arctan2(x - z, w + y), (near[i] - near[k]) / 2)
    values[i], values[k] = half_sum + half_gap, half_sum - half_gap
    values[j] = parity * (2 * np.arctan2(minus, plus) - np.pi / 2)
    return nearest(mode, values, near)


def twin(mode: str, values: Array) -> Array:
    """The equivalent values: the negated quaternion or axis-angle, or the Euler flip."""
    if not is_euler(mode):
        return -values
    other = values.copy()
    other[:3] += np.pi
    middle = euler_axes(mode)[1]
    other[middle] = np.pi - values[middle]
    return other


def angles(mode: str) -> slice:
    """The components that repeat after a whole turn."""
    return slice({QUATERNION: 0, AXIS_ANGLE: 1}.get(mode, 3))


def unwind(mode: str, values: Array, near: Array) -> Array:
    """Add the whole turns that bring the values closest to `near`."""
    part = angles(mode)
    closest = values.copy()
    closest[part] += TURN * np.round((near[part] - values[part]) / TURN)
    return closest


def twin_is_nearer(mode: str, values: Array, near: Array) -> Array:
    """Whether the `twin` is closer to `near` than the values are, apart from whole turns."""
    same, other = unwind(mode, values, near), unwind(mode, twin(mode, values), near)
    return norm(other - near) < norm(same - near)


def nearest(mode: str, values: Array, near: Array) -> Array:
    """The values of the same rotation that are closest to `near`."""
    either = np.where(twin_is_nearer(mode, values, near), twin(mode, values), values)
    return unwind(mode, either, near)


def continuous(mode: str, values: Array) -> Array:
    """Unwrap rotations along the last axis so that no value jumps where the rotation doesn't."""
    if mode == QUATERNION:
        values = to_quaternion(mode, values)
    switches = twin_is_nearer(mode, values[..., 1:], values[..., :-1])
    smooth = values.copy()
    if switches.any():
        later = values[..., 1:]
        smooth[..., 1:] = np.where(np.cumsum(switches, -1) % 2, twin(mode, later), later)
    part = smooth[angles(mode)]
    part[..., 1:] -= TURN * np.cumsum(np.round(np.diff(part) / TURN), -1)
    return smooth


def to_matrix(mode: str, values: Array, out: Array) -> None:
    """Write rotation matrices into `out`, indexed [column, row]."""
    if is_euler(mode):
        i, j, k, parity = euler_axes(mode)
        cos, sin = np.cos(values[:3]), np.sin(values[:3] if parity > 0 else -values[:3])
        cc, cs, sc, ss = cos[i] * cos[k], cos[i] * sin[k], sin[i] * cos[k], sin[i] * sin[k]
        out[i, i], out[i, j], out[i, k] = cos[j] * cos[k], cos[j] * sin[k], -sin[j]
        out[j, i], out[j, j], out[j, k] = sin[j] * sc - cs, sin[j] * ss + cc, cos[j] * sin[i]
        out[k, i], out[k, j], out[k, k] = sin[j] * cc + ss, sin[j] * cs - sc, cos[j] * cos[i]
        return
    q = to_quaternion(mode, values)
    vector = 2 * q[1:]
    spin, square = q[0] * vector, q[1:] * vector
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        product = q[1 + i] * vector[j]
        out[i, i] = 1 - square[j] - square[k]
        out[i, j], out[j, i] = product + spin[k], product - spin[k]


def torque_gradient(mode: str, values: Array, torque: Array) -> Array:
    """Jᵀ torque, where J maps changes of the values to a small rotation in the parent's frame."""
    gradient = np.zeros((4, *torque.shape[1:]), torque.dtype)
    if mode == QUATERNION:
        scaled = values * (2 / np.maximum(norm(values) ** 2, TINY))
        gradient[0] = -(scaled[1:] * torque).sum(0)
        gradient[1:] = scaled[0] * torque + cross(torque, scaled[1:])
    elif mode == AXIS_ANGLE:
        length = np.maximum(norm(values[1:]), 1e-6)
        axis = values[1:] / length
        gradient[0] = (axis * torque).sum(0)
        sideways = np.sin(values[0]) * (torque - axis * gradient[0])
        gradient[1:] = (sideways + (1 - np.cos(values[0])) * cross(torque, axis)) / length
    else:
        i, j, k, parity = euler_axes(mode)
        cos, sin = np.cos(values[k]), np.sin(parity * values[k])
        gradient[k] = torque[k]
        gradient[j] = cos * torque[j] - sin * torque[i]
        level = cos * torque[i] + sin * torque[j]
        gradient[i] = np.cos(values[j]) * level - np.sin(parity * values[j]) * torque[k]
    return gradient
