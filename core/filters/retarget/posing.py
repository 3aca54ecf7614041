"""From the turns of a character's bones to the places of its joints, and to its channels."""

from dataclasses import replace

import numpy as np

from ...body.posing import shift_joint, with_channels
from ...math.rotations import (
    conjugate,
    continuous,
    from_quaternion,
    is_euler,
    multiply,
    rotated,
)
from ...model.kinematics import HEAD, Kinematics
from ...model.motion import Motion
from ...model.rest import rest_values
from ...model.rig import NUMBER, ROTATION
from ...steps import Array
from .figure import Figure, orientations
from .frames import IDENTITY
from .matching import Turns


def posed(character: Figure, turns: Turns, middle: Array) -> Figure:
    """Forward kinematics, with the (3, T) `middle` between the hip joints."""
    parents, rest = character.anatomical_parents, character.at_rest.heads
    all_turns = np.empty((len(parents), 4, middle.shape[1]))
    all_turns[0] = IDENTITY
    for joint in character.outwards:
        all_turns[joint] = turns.get(joint, all_turns[parents[joint]])
    links = rotated(all_turns[parents].swapaxes(0, 1), (rest - rest[parents]).swapaxes(0, 1))
    heads = np.zeros_like(all_turns[:, 1:])
    for joint in character.outwards:
        heads[joint] = heads[parents[joint]] + links[:, joint]
    figure = replace(character, heads=heads, turns=all_turns)
    return figure.shifted(middle - figure.middle(character.roles.legs))


def as_motion(figure: Figure, joints: list[int], timing: Motion) -> Motion:
    """The channels that turn these joints as in the figure, at the times of another motion."""
    rig = figure.rig
    # The hips travel, and so does a bone such as an IK foot that does not hang from its limb.
    loose = np.flatnonzero(figure.anatomical_parents != rig.parents).tolist()
    movers = {joint: _movable(figure, joint) for joint in sorted({figure.roles.hips, *loose})}
    motion = with_channels(_at_rest(figure, joints, timing), joints, list(movers.values()))

    # A joint without channels turns with the nearest one above it that has some.
    played = figure.turns.swapaxes(0, 1).copy()
    played[:, 0] = IDENTITY
    for joint in np.setdiff1d(np.arange(1, len(rig)), joints):
        played[:, joint] = played[:, rig.parents[joint]]
    modes = np.array(rig.modes)
    for mode in set(modes[joints].tolist()):
        group = np.intersect1d(joints, np.flatnonzero(modes == mode))
        resting = orientations(figure.rest[group])
        turns = multiply(conjugate(played[:, rig.parents[group]]), played[:, group])
        local = multiply(conjugate(resting), multiply(turns, resting))
        near = np.broadcast_to(rest_values(rig)[ROTATION, group, None], local.shape)
        values = continuous(mode, from_quaternion(mode, local, near))
        rows = np.flatnonzero(np.isin(motion.joints, group) & motion.is_rotation)
        places = np.searchsorted(group, motion.joints[rows])
        motion.values[rows] = values[motion.components[rows] - ROTATION.start, places]
    for joint, mover in movers.items():
        world = Kinematics(rig).of(motion).world
        shift_joint(motion, world, mover, figure.heads[joint] - world[joint, HEAD])
    return motion


def _at_rest(figure: Figure, joints: list[int], timing: Motion) -> Motion:
    """Constant channels that undo any pose that the joints, or those above them, were left in."""
    rig = figure.rig
    rest = rig.still if rig.still_is_rest else rest_values(rig)[:NUMBER]
    is_posed = ~np.isclose(rig.still, rest, atol=1e-5)
    for components in np.split(is_posed, [ROTATION.start, ROTATION.stop]):
        components[:] = components.any(0)
    is_posed[ROTATION.stop - 1] &= [not is_euler(mode) for mode in rig.modes]
    is_posed &= rig.subtree[:, joints].any(1) & (rig.parents >= 0)
    posed_joints, components = np.nonzero(is_posed.T)
    return Motion(
        rig,
        timing.times,
        timing.is_sample,
        posed_joints,
        components,
        rest[components, posed_joints, None].repeat(len(timing.times), 1).astype(np.float32),
        np.ones(len(components), bool),
        ids=tuple(zip(posed_joints.tolist(), components.tolist(), strict=True)),
        fps=timing.fps,
    )


def _movable(figure: Figure, joint: int) -> int:
    """A connected bone ignores its location, so the bone that it hangs from moves for it."""
    while figure.rig.connected[joint]:
        joint = int(figure.rig.parents[joint])
    return joint
