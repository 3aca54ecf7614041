"""Root motion: takes the travel out of a body, and discards it or gives it to the root.

The root's trajectory is the hips' path over the ground without their sway. For a loop it is a
straight line, and otherwise a local linear regression with a Gaussian kernel.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..body.posing import rotation_of
from ..body.travel import NOWHERE, Travel
from ..math.rotations import (
    conjugate,
    euler_axes,
    exp,
    from_matrix,
    from_quaternion,
    is_euler,
    multiply,
    norm,
)
from ..model.evaluator import Player
from ..model.kinematics import AXES
from ..model.motion import Motion
from ..model.rest import rest_world
from ..steps import Array, Steps
from .carry import GroundMove, move_body

STRIDE = 1.0  # seconds, for a motion that has no cycle of its own
BLUR = 0.4  # the kernel's width as a share of a stride; it leaves a twentieth of the sway
CRABBING = np.radians(20)  # a heading this near to the direction of travel is snapped to it
QUARTER = np.pi / 2
# Gimbal lock: past this middle Euler angle, the other two swing wildly.
LOCKING = np.sin(np.radians(65))


@dataclass(frozen=True)
class Trajectory:
    """(T,): where the body is over the ground, without its sway."""

    places: Array
    headings: Array
    rises: Array


def smooth_trajectory(
    motion: Motion, world: Array, travel: Travel, stride: float | None
) -> Trajectory:
    """`stride` is the length of the motion's cycle in frames, if it has one."""
    places, _ = travel.places(world, travel.hips)
    paths = np.array([places.real, places.imag, travel.headings(motion, world, travel.hips)])
    x, y, headings = _trend(motion.times, paths, BLUR * (stride or STRIDE * motion.fps))
    return Trajectory(x + 1j * y, headings, 0 * x)


def straight_trajectory(motion: Motion, world: Array, travel: Travel) -> Trajectory:
    """The trajectory of a cycle: a line at constant speed, so that the laps join."""
    places, heights = travel.places(world, travel.hips)
    shares = (motion.times - motion.times[0]) / np.ptp(motion.times)
    stride = places[-1] - places[0]
    heading = np.angle(np.exp(1j * travel.headings(motion, world, travel.hips)).mean())
    if abs(stride) > NOWHERE:
        # Travel along one of the rig's axes, so that a game character goes straight.
        x, y, _ = travel.axes @ _level_axis(motion, travel)
        aside = (np.angle(stride / (x + 1j * y)) - heading + QUARTER / 2) % QUARTER - QUARTER / 2
        heading += aside * (abs(aside) < CRABBING)
    line = stride * shares
    rises = (heights[-1] - heights[0]) * shares
    return Trajectory(line + (places - line).mean(), np.full(len(shares), heading), rises)


def clear_of_gimbal_lock(
    motion: Motion, world: Array, travel: Travel, trajectory: Trajectory
) -> Trajectory:
    """Turns the headings by quarter turns, if root motion would put the hips into gimbal lock."""
    eulers = [joint for joint in travel.movers.tolist() if is_euler(motion.rig.modes[joint])]
    first = travel.headings(motion.during(slice(1)), world[..., :1], travel.root)

    def nearness(turn: Array) -> float:
        """The largest sine of a middle angle, with the body turned back by so much."""
        sines, back = [0.0], exp(np.outer(travel.axes[2], -turn / 2))
        for joint in eulers:
            local, in_world = rotation_of(motion, joint), from_matrix(world[joint, AXES])
            space = multiply(local[:, :1], conjugate(in_world[:, :1]))
            local = multiply(space, multiply(back, in_world))
            mode = motion.rig.modes[joint]
            sines.append(
                np.abs(np.sin(from_quaternion(mode, local, local)[euler_axes(mode)[1]])).max()
            )
        return max(sines)

    limit = max(nearness(0 * trajectory.headings), LOCKING)
    for headings in trajectory.headings + QUARTER * np.array([[0], [2], [1], [-1]]):
        if nearness(headings - first) <= limit:
            return replace(trajectory, headings=headings)
    return trajectory


def with_root_motion(
    motion: Motion,
    world: Array,
    travel: Travel,
    play: Player,
    trajectory: Trajectory,
    in_place: bool,
) -> Steps[Motion]:
    """Puts the body over the root. The root follows the trajectory, unless `in_place` is set."""
    home = travel.places(world, travel.root)[0][:1]
    if in_place:
        move = GroundMove(trajectory.places, home, 0 * trajectory.headings, -trajectory.rises)
        return (yield from move_body(motion, world, travel, play, move, None))[0]
    first = travel.headings(motion.during(slice(1)), world[..., :1], travel.root)
    turns = (trajectory.headings - first) * travel.is_round(world)
    move = GroundMove(home, trajectory.places, turns, trajectory.rises)
    return (yield from move_body(motion, world, travel, play, None, move))[0]


def _level_axis(motion: Motion, travel: Travel) -> Array:
    """(3,): the axis of the rig at rest that is furthest from the vertical."""
    axes = rest_world(motion.rig)[0, AXES, :, 0]
    return np.asarray(axes[np.abs(axes @ travel.axes[2] / norm(axes, 1)).argmin()])


def _trend(times: Array, paths: Array, blur: float) -> Array:
    """(n, T): Gaussian local linear regression. A plain blur would lag at the ends."""
    if len(times) < 3:
        return paths
    times = times - times.mean()

    def mean(values: Array) -> Array:
        width = max(blur * (len(times) - 1) / np.ptp(times), 1)
        total, weight = (gaussian_filter1d(x, width, mode="constant") for x in (values, times**0))
        return np.asarray(total / weight)

    middle, centre = mean(times), mean(paths)
    slopes = (mean(paths * times) - centre * middle) / (mean(times**2) - middle**2)
    return np.asarray(centre + slopes * (times - middle))
