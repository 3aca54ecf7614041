"""The values of a rig's controls that make its bones take given poses, on all frames at once.

Each round has the rig played, and corrects every control by what its bone still lacks. A correction
allows for those of the controls that carry it (a product of exponentials), so one round solves a
rigid hierarchy, and a few more solve what constraints add. Poses are in the armature's own space.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...body.posing import set_rotation, shift_joint, turn_joint, with_channels
from ...math.rotations import conjugate, cross, from_matrix, multiply, rotated, unit
from ...model.evaluator import Player
from ...model.kinematics import AXES, HEAD
from ...model.motion import Motion
from ...model.rest import rest_world
from ...model.unwrap import unwrapped
from ...steps import Array, Steps, chunks
from .linkage import IkLimb, Linkage, Turner, bend_axis
from .poles import bend_directions, poles

POSING = "Posing the controls"
ROUNDS = 8
SETTLED = 5e-4  # in radians and in rig sizes: a smaller correction ends the rounds
SLIGHT_BEND = 0.02  # the mean sine of a bend below which the rig says how a limb bends


@dataclass(frozen=True)
class _Hinge:
    """A knee's or an elbow's axis: (3, 1), in the space of a bone above it."""

    wanted: Array  # of the upper bone, in the wanted poses
    played: Array  # of the solver's first bone


def control_values(
    linkage: Linkage, wanted: Array, times: Array, play: Player
) -> Steps[tuple[Motion, Array]]:
    """The controls' motion for (J, 4, 3, T) wanted poses, and the (J, 3, T) heads that it plays."""
    hinges = [_hinge(linkage, limb, wanted) for limb in linkage.limbs]
    turning = [turner.control for turner in linkage.turners]
    turning += [limb.solver.root for limb in linkage.limbs if _pole_mover(linkage, limb) is None]
    pole_movers = [_pole_mover(linkage, limb) for limb in linkage.limbs]
    moving = [*linkage.movers.values(), *(mover for mover in pole_movers if mover is not None)]
    start = with_channels(linkage.base, turning, moving)
    motion = replace(start.during(np.zeros(len(times), int)), times=times)
    heads = np.empty_like(wanted[:, HEAD])
    for chunk in chunks(len(times), len(wanted), at_least=64):
        poses = motion.during(chunk)
        world = linkage.world.repeat(len(poses.times), -1)
        for number in range(ROUNDS):
            before = poses.values.copy()
            _correct(poses, linkage, hinges, world.astype(float), wanted[..., chunk].astype(float))
            if number and np.abs(poses.values - before).max() < SETTLED:
                break
            yield POSING
            world = play(poses)
        heads[..., chunk] = world[:, HEAD]
    return unwrapped(motion), heads


def _correct(
    poses: Motion, linkage: Linkage, hinges: list[_Hinge], world: Array, wanted: Array
) -> None:
    """One round, in place. The poses play as `world` now."""
    errors = {turner: _error(linkage, turner, world, wanted) for turner in linkage.turners}
    turns = {}
    for turner, error in errors.items():
        leader = linkage.leader(turner)
        turns[turner.control] = multiply(conjugate(errors[leader]), error) if leader else error

    places = {joint: (mover, wanted[joint, HEAD]) for joint, mover in linkage.movers.items()}
    for limb, hinge in zip(linkage.limbs, hinges, strict=True):
        solver, end = limb.solver, limb.bones.end
        overhang = solver.tip_in(world) - world[end, HEAD]
        for turner in (turner for turner in errors if turner.bone == end):
            overhang = rotated(errors[turner], overhang)
        places[solver.target] = limb.mover, wanted[end, HEAD] + overhang
        axis = rotated(_orientation(wanted, limb.bones.upper), hinge.wanted)
        if solver.pole is not None and (mover := _pole_mover(linkage, limb)) is not None:
            swivel = _swivel(limb, hinge, world, world[solver.pole, HEAD])
            places[solver.pole] = mover, poles(*_corners(limb, wanted), axis, swivel)
        else:
            _aim_chain(poses, limb, hinge, world, _plane(*_corners(limb, wanted), axis))

    shifts: dict[int, Array] = {}
    for joint in sorted(places, key=lambda joint: -linkage.reach(places[joint][0])):
        mover, place = places[joint]
        shifts[mover] = _shift(linkage, world, turns, shifts, joint, mover, place)
    for control, shift in shifts.items():
        shift_joint(poses, world, control, shift)
    for control, turn in turns.items():
        turn_joint(poses, world, control, turn)


def _error(linkage: Linkage, turner: Turner, world: Array, wanted: Array) -> Array:
    """(4, T): the turn that the bone still lacks."""
    bone, witness = (_orientation(linkage.world, joint) for joint in (turner.bone, turner.witness))
    goal = multiply(_orientation(wanted, turner.bone), multiply(conjugate(bone), witness))
    return multiply(goal, conjugate(_orientation(world, turner.witness)))


def _shift(
    linkage: Linkage,
    world: Array,
    turns: dict[int, Array],
    shifts: dict[int, Array],
    joint: int,
    mover: int,
    place: Array,
) -> Array:
    """(3, T): the mover's shift that puts a head on its place, given the other corrections."""
    head, spaces = world[joint, HEAD], []
    for control in sorted({*turns, *shifts}, key=linkage.reach):
        if control in turns and linkage.swings[joint, control]:
            pivot = world[control, HEAD]
            head = pivot + rotated(turns[control], head - pivot)
            if control != mover and linkage.turns[mover, control]:
                spaces.append(turns[control])
        if control in shifts and linkage.shifts[joint, control]:
            head = head + shifts[control]
    shift = place - head
    for turn in reversed(spaces):
        shift = rotated(conjugate(turn), shift)
    return np.asarray(shift)


def _pole_mover(linkage: Linkage, limb: IkLimb) -> int | None:
    """The nearest control that moves the limb's pole, and neither end of the limb."""
    solver = limb.solver
    if solver.pole is None:
        return None
    movers = linkage.shifts[solver.pole] & ~linkage.shifts[[solver.root, solver.target]].any(0)
    return min(np.flatnonzero(movers).tolist(), key=linkage.reach, default=None)


def _swivel(limb: IkLimb, hinge: _Hinge, world: Array, pole: Array) -> Array:
    """(T,): the angle about the chord from the limb's bend to its pole, as the rig plays them."""
    root, middle, end = _corners(limb, world)
    axis = rotated(_orientation(world, limb.solver.root), hinge.played)
    bend = bend_directions(root, middle, end, axis)
    aside = cross(unit(end - root), bend)
    return np.asarray(np.arctan2(((pole - root) * aside).sum(0), ((pole - root) * bend).sum(0)))


def _aim_chain(poses: Motion, limb: IkLimb, hinge: _Hinge, world: Array, plane: Array) -> None:
    """Without a pole, IK bends a chain in the plane that its first bone is turned into."""
    rig, root = poses.rig, limb.solver.root
    at_rest = rest_world(rig).astype(float)
    rest = _orientation(at_rest, root)
    rest_plane = _plane(*_corners(limb, at_rest), rotated(rest, hinge.played))
    parent = rig.parents[root] if limb.solver.inherits else 0
    carried = multiply(_orientation(world, parent), conjugate(_orientation(at_rest, parent)))
    turn = multiply(conjugate(carried), multiply(plane, conjugate(rest_plane)))
    set_rotation(poses, root, multiply(conjugate(rest), multiply(turn, rest)))


def _plane(root: Array, middle: Array, end: Array, hinge: Array) -> Array:
    """(4, T): the orientation of a limb's chord and bend."""
    bend = bend_directions(root, middle, end, hinge)
    return from_matrix(np.stack([end - root, bend, cross(end - root, bend)]))


def _hinge(linkage: Linkage, limb: IkLimb, wanted: Array) -> _Hinge:
    bones, bent = limb.bones, linkage.world
    axis = bend_axis(wanted, bones, bones.upper) + SLIGHT_BEND * bend_axis(bent, bones, bones.upper)
    return _Hinge(axis, bend_axis(bent, bones, limb.solver.root))


def _corners(limb: IkLimb, world: Array) -> tuple[Array, Array, Array]:
    """(3, T) each: the hip, the knee and the ankle, or those of an arm."""
    bones = limb.bones
    return world[bones.upper, HEAD], world[bones.lower, HEAD], world[bones.end, HEAD]


def _orientation(world: Array, joint: int) -> Array:
    return from_matrix(world[joint, AXES])
