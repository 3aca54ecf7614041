"""Root motion: takes the travel out of a body, and discards it or gives it to the root.

`trajectory.py` says where the root goes.
"""

from dataclasses import replace

import numpy as np

from ..body.posing import rotation_of
from ..body.travel import Travel
from ..math.rotations import (
    conjugate,
    euler_axes,
    exp,
    from_matrix,
    from_quaternion,
    is_euler,
    multiply,
)
from ..model.evaluator import Player
from ..model.kinematics import AXES
from ..model.motion import Motion
from ..steps import Array, Steps
from .carry import GroundMove, move_body
from .trajectory import QUARTER, Trajectory

# Gimbal lock: past this middle Euler angle, the other two swing wildly.
LOCKING = np.sin(np.radians(65))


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
