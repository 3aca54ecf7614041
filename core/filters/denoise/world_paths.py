"""Smooths the bones' paths in the world, and follows them by damped least-squares IK.

Takes tracks and their (4, G, T) values, smoothed joint by joint. Gives those with corrected turns.
"""

import numpy as np

from ...math import rotations
from ...math.rotations import cross, norm
from ...model.kinematics import AXES, HEAD, Kinematics, placed, with_unit_axes
from ...steps import Array, Steps, chunks
from . import noise
from .smoother import smoothed
from .tracks import Tracks

PATH_WEIGHT = 0.7  # of the points' smoothed paths, against the joints'
DAMPING, ROUNDS = 0.3, 8  # of the least squares, and of conjugate gradients


def smoothed_in_world(
    tracks: Tracks, smooth: Array, joint_levels: Array, strength: float
) -> Steps[Array]:
    """The smooth values, turned towards the smoothed paths of the joints' tails.

    A planted foot is still while all the joints above it move, which none of them can know alone.
    `joint_levels` are the tracks' (G,) noise levels.
    """
    rig, turning = tracks.motion.rig, tracks.is_turn & (joint_levels > 0)
    joints, kinematics = tracks.joints[turning], Kinematics(rig)
    carries = rig.subtree[joints] * (rig.measured & rig.predicted)
    points = np.flatnonzero(carries.any(0))
    if len(joints) < 2 or not len(points):
        return smooth
    count, carries = smooth.shape[-1], carries[:, points]
    paths = np.empty((3, len(points), count))
    for chunk in chunks(count, len(rig)):
        world = kinematics.of(tracks.motion.during(chunk)).world
        paths[..., chunk] = placed(world[points], rig.tails[points]).swapaxes(0, 1)
        yield "Smoothing"
    point_levels = np.empty((len(points), 1))
    for chunk in chunks(len(points), 3 * count, at_least=1):
        levels = noise.levels(paths[:, chunk]) + 1e-7
        weights = np.tile(noise.bursts(paths[:, chunk], levels) ** -2, (3, 1))
        levels = strength * levels[..., None]
        flat = (paths[:, chunk] / levels).reshape(-1, count)
        paths[:, chunk] = smoothed(flat, weights).reshape(3, -1, count) * levels
        point_levels[chunk] = norm(levels)
        yield "Smoothing"

    corrected = smooth.copy()
    for chunk in chunks(count, len(rig)):
        world = kinematics.of(tracks.as_motion(smooth[..., chunk], chunk)).world
        tails = placed(world[points], rig.tails[points]).swapaxes(0, 1)
        heads = world[joints, HEAD].swapaxes(0, 1)
        residuals = PATH_WEIGHT * (paths[..., chunk] - tails)
        turns = _damped_least_squares(
            carries, heads, tails, residuals, 2 * joint_levels[turning, None], point_levels
        )
        axes = with_unit_axes(world[joints])[:, AXES].transpose(1, 2, 0, 3)
        local_turns = (axes * turns).sum(1) * np.sign((cross(axes[0], axes[1]) * axes[2]).sum(0))
        corrected[:, turning, chunk] = rotations.multiply(
            smooth[:, turning, chunk], rotations.exp(local_turns / 2)
        )
        yield "Smoothing"
    return corrected


def _damped_least_squares(
    carries: Array,
    heads: Array,
    tails: Array,
    residuals: Array,
    joint_levels: Array,
    point_levels: Array,
) -> Array:
    """(3, J, T) small turns that make up for (3, P, T) residuals, weighted by the noise."""
    heads, tails = heads - heads[:, :1], tails - heads[:, :1]

    def jacobian(turns: Array) -> Array:
        turns = turns * joint_levels
        return (cross(carries.T @ turns, tails) - carries.T @ cross(turns, heads)) / point_levels

    def transposed(forces: Array) -> Array:
        forces = forces / point_levels
        return (carries @ cross(tails, forces) - cross(heads, carries @ forces)) * joint_levels

    def dot(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("ijt,ijt->t", a, b) + rotations.TINY)

    direction = remainder = transposed(residuals / point_levels)
    solution = np.zeros_like(remainder)
    for _ in range(ROUNDS):
        product, before = (
            transposed(jacobian(direction)) + DAMPING * direction,
            dot(remainder, remainder),
        )
        step = before / dot(direction, product)
        solution, remainder = solution + step * direction, remainder - step * product
        direction = remainder + dot(remainder, remainder) / before * direction
    return np.asarray(solution * joint_levels)
