"""Taking the travel out of a body: for good, or to give it to the root."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..body.player import Player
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
from ..model.kinematics import AXES
from ..model.motion import Motion
from ..model.rest import rest_world
from ..steps import Array, Steps
from .carry import GroundMove, move_body

STRIDE = 1.0  # seconds, for a motion that has no cycle of its own
BLUR = 0.4  # of a stride: this leaves a twentieth of the sway in the track
CRABBING = np.radians(20)  # a body that faces this near to the way that it goes faces that way
QUARTER = np.pi / 2
LOCKING = np.sin(np.radians(65))  # past this middle angle, the outer two swing wildly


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
    """A cycle's: at one speed, so that the laps join."""
    places, heights = travel.places(world, travel.hips)
    shares = (motion.times - motion.times[0]) / np.ptp(motion.times)
    stride = places[-1] - places[0]
    heading = np.angle(np.exp(1j * travel.headings(motion, world, travel.hips)).mean())
    if (
        abs(stride) > NOWHERE
    ):  # along one of the rig's own axes, so that a game's hero goes straight
        x, y, _ = travel.axes @ _level_axis(motion, travel)
        aside = (np.angle(stride / (x + 1j * y)) - heading + QUARTER / 2) % QUARTER - QUARTER / 2
        heading += aside * (abs(aside) < CRABBING)
    line = stride * shares
    rises = (heights[-1] - heights[0]) * shares
    return Trajectory(line + (places - line).mean(), np.full(len(shares), heading), rises)


def clear_of_gimbal_lock(
    motion: Motion, world: Array, travel: Travel, track: Trajectory
) -> Trajectory:
    """Turned by quarters, if the hips' Euler angles would else lock where the source's do not."""
    eulers = [joint for joint in travel.movers.tolist() if is_euler(motion.rig.modes[joint])]
    first = travel.headings(motion.during(slice(1)), world[..., :1], travel.root)

    def nearness(turn: Array) -> float:
        """The largest sine of a middle angle, with the body turned back by so much."""
        found, back = [0.0], exp(np.outer(travel.axes[2], -turn / 2))
        for joint in eulers:
            own, shown = rotation_of(motion, joint), from_matrix(world[joint, AXES])
            space = multiply(own[:, :1], conjugate(shown[:, :1]))
            own = multiply(space, multiply(back, shown))
            mode = motion.rig.modes[joint]
            found.append(np.abs(np.sin(from_quaternion(mode, own, own)[euler_axes(mode)[1]])).max())
        return max(found)

    limit = max(nearness(0 * track.headings), LOCKING)
    for headings in track.headings + QUARTER * np.array([[0], [2], [1], [-1]]):
        if nearness(headings - first) <= limit:
            return replace(track, headings=headings)
    return track


def with_root_motion(
    motion: Motion, world: Array, travel: Travel, play: Player, track: Trajectory, in_place: bool
) -> Steps[Motion]:
    """With the body over the root: which stays where it is, or else follows the track."""
    home = travel.places(world, travel.root)[0][:1]
    if in_place:
        move = GroundMove(track.places, home, 0 * track.headings, -track.rises)
        return (yield from move_body(motion, world, travel, play, move, None))[0]
    first = travel.headings(motion.during(slice(1)), world[..., :1], travel.root)
    turns = (track.headings - first) * travel.is_round(world)
    move = GroundMove(home, track.places, turns, track.rises)
    return (yield from move_body(motion, world, travel, play, None, move))[0]


def _level_axis(motion: Motion, travel: Travel) -> Array:
    """(3,): the axis of the rig at rest that is furthest from the vertical."""
    axes = rest_world(motion.rig)[0, AXES, :, 0]
    return np.asarray(axes[np.abs(axes @ travel.axes[2] / norm(axes, 1)).argmin()])


def _trend(times: Array, paths: Array, blur: float) -> Array:
    """(n, T): the line through the frames around each. A plain blur would lag at the ends."""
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
