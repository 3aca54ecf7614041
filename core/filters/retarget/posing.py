"""From the turns of a character's bones to the places of its joints, and to its channels."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...body.posing import shift_joint, with_channels
from ...math.rotations import (
    conjugate,
    continuous,
    from_matrix,
    from_quaternion,
    is_euler,
    multiply,
    rotated,
)
from ...model.kinematics import AXES, HEAD, Kinematics
from ...model.motion import Motion
from ...model.rest import rest_values
from ...model.rig import NUMBER, ROTATION
from ...steps import Array
from .figure import Figure
from .frames import IDENTITY
from .matching import Turns


def posed(character: Figure, turns: Turns, middle: Array) -> Figure:
    """Forward kinematics, with the (3, T) `middle` between the hip joints."""
    parents, count = _anatomical_parents(character), middle.shape[1]
    heads, all_turns = np.zeros((len(parents), 3, count)), np.zeros((len(parents), 4, count))
    all_turns[0], rest = IDENTITY, character.at_rest

    def depth(joint: int) -> int:
        return 1 + depth(parents[joint]) if joint else 0

    for joint in sorted(range(1, len(parents)), key=depth):
        parent = parents[joint]
        heads[joint] = heads[parent] + rotated(all_turns[parent], rest.link(parent, joint))
        all_turns[joint] = turns.get(joint, all_turns[parent])
    figure = replace(character, heads=heads, turns=all_turns)
    return replace(figure, heads=heads + middle - figure.middle(character.roles.legs))


def as_motion(figure: Figure, joints: list[int], timing: Motion) -> Motion:
    """The channels that turn these joints as in the figure, at the times of another motion."""
    rig, count = figure.rig, len(timing.times)
    # The hips travel, and so does a bone such as an IK foot that does not hang from its limb.
    loose = np.flatnonzero(_anatomical_parents(figure) != rig.parents).tolist()
    movers = {joint: _movable(figure, joint) for joint in sorted({figure.roles.hips, *loose})}
    motion = with_channels(_at_rest(figure, joints, timing), joints, list(movers.values()))

    played_turns = [IDENTITY]
    for joint in range(1, len(rig)):
        inherited = played_turns[rig.parents[joint]]
        played_turns.append(figure.turns[joint] if joint in joints else inherited)
        if joint in joints:
            resting, mode = from_matrix(figure.rest[joint, AXES]), rig.modes[joint]
            turn = multiply(conjugate(inherited), figure.turns[joint])
            local = multiply(conjugate(resting), multiply(turn, resting))
            near = rest_values(rig)[ROTATION, joint, None].repeat(count, 1)
            values = continuous(mode, from_quaternion(mode, local, near))
            rows = np.flatnonzero((motion.joints == joint) & motion.is_rotation)
            motion.values[rows] = values[motion.components[rows] - ROTATION.start]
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


def _anatomical_parents(figure: Figure) -> Array:
    """(J,): the parents, with each part of the body hung from the part that it follows."""
    rig, roles = figure.rig, figure.roles
    chains: list[tuple[int | None, ...]] = [roles.torso + roles.neck_and_head]
    for limb in roles.arms + roles.legs:
        root = roles.torso[-1] if limb in roles.arms else roles.hips
        chains.append((root, limb.girdle, limb.upper, limb.lower, limb.end))
        chains += [(limb.end, *digit) for digit in limb.digits]
    parents = rig.parents.copy()
    for chain in chains:
        for parent, joint in pairwise(joint for joint in chain if joint is not None):
            is_related = rig.subtree[parent, joint] or rig.subtree[joint, parent]
            if not (is_related or rig.connected[joint]):
                parents[joint] = parent
    return parents
