"""Works out which control of a rig with constraints poses which bone, by nudging each control.

Joints are those of the whole rig, with its controls and mechanisms, in the armature's own space.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...body.nudging import AGREEMENT, ASKEW, SHIFT, TURN, Nudge, head_moves, play_nudged
from ...body.posing import shift_joint, turn_joint, with_channels
from ...math.rotations import (
    TINY,
    conjugate,
    cross,
    exp,
    from_matrix,
    log,
    multiply,
    norm,
    rotated,
    unit,
)
from ...model.evaluator import Player
from ...model.kinematics import AXES, HEAD, placed
from ...model.motion import Motion
from ...model.rest import rest_world
from ...steps import Array

NEAR = 0.2  # in rig sizes: a control further from its bone is taken for a root
BENT = 0.75  # of a limb's reach at rest: a straight limb does not show how it bends
STRAIGHT, PREBEND = np.radians(1), np.radians(10)
PARTLY = 0.35  # the least share of its own turn that a constrained bone must keep to be posed


@dataclass(frozen=True)
class Solver:
    """An IK constraint."""

    root: int  # the chain's first bone
    last: int
    tip: Array  # (3,), in the last bone's space: the point that it puts on the target
    target: int
    pole: int | None
    inherits: bool = True  # the first bone turns with its parent

    def tip_in(self, world: Array) -> Array:
        return np.asarray(placed(world[[self.last]], self.tip[None])[0])


@dataclass(frozen=True)
class Mechanism:
    """What a rig's bones and constraints say before anything is nudged."""

    movable: list[int]  # the likeliest controls first
    turnable: list[int]
    solvers: list[Solver]
    # By joint: lower for a likelier control, and the same where nothing tells.
    ranks: dict[int, tuple[bool, ...]]


@dataclass(frozen=True)
class LimbBones:
    upper: int
    lower: int
    end: int
    toe: int | None
    is_leg: bool


@dataclass(frozen=True)
class IkLimb:
    bones: LimbBones
    solver: Solver
    mover: int  # the control that moves the solver's target


@dataclass(frozen=True)
class Turner:
    """A control that gives a bone its orientation."""

    control: int
    bone: int
    # A bone that only aims where the control tells it cannot show the control's twist.
    only_aims: bool = False

    @property
    def witness(self) -> int:
        """The joint that shows how far the control has turned."""
        return self.control if self.only_aims else self.bone


@dataclass
class Linkage:
    """The controls that pose a body, and what each of them carries along."""

    base: Motion  # the pose in which they were nudged, with bent IK limbs
    world: Array  # (J, 4, 3, 1), in that pose
    turns: Array  # (J, J): the row's joint turns as the column's does
    swings: Array  # (J, J): the row's head swings about the column's head
    shifts: Array  # (J, J): the row's head shifts as the column's does
    limbs: list[IkLimb]
    turners: list[Turner] = field(default_factory=list)
    movers: dict[int, int] = field(default_factory=dict)  # by the joint whose head they place

    def leader(self, turner: Turner) -> Turner | None:
        """The nearest other turner whose control turns this one's bone too."""
        others = (t for t in self.turners if t != turner and self.turns[turner.witness, t.control])
        return min(others, key=lambda other: self.reach(other.control), default=None)

    def reach(self, control: int) -> int:
        """How many joints it carries. A control reaches further than any that it carries."""
        return int((self.turns[:, control] | self.shifts[:, control]).sum())


def ik_limbs(
    rest: Motion, mechanism: Mechanism, limbs: Sequence[LimbBones], play: Player
) -> list[IkLimb]:
    """Each IK constraint that spans a limb, with the control for its target. It may be off."""
    if not (mechanism.solvers and mechanism.movable):
        return []
    at_rest, shifts = rest_world(rest.rig), _shifts(rest, play(rest), mechanism.movable, play)
    heads, spanned = at_rest[:, HEAD], []
    for solver in mechanism.solvers:
        tip = solver.tip_in(at_rest)
        limb = min(limbs, key=lambda limb: norm(heads[limb.end] - tip).item())
        to_tip = norm(heads[[solver.root, limb.upper, limb.lower, limb.end]] - tip, 1)[:, 0]
        # The chain starts above mid-thigh, and its tip is nearer to the foot than to the knee.
        if to_tip[0] > to_tip[1:3].mean() and to_tip[3] < to_tip[2]:
            others = [solver.root, *(other.end for other in limbs if other != limb)]
            candidates = shifts[solver.target] & ~shifts[others].any(0)
            spanned += [IkLimb(limb, solver, c) for c in mechanism.movable if candidates[c]][:1]
    return spanned


def prebent(rest: Motion, limbs: Sequence[IkLimb], wanted: Array) -> Motion:
    """IK cannot bend a chain that is dead straight. It starts bent as the wanted poses bend."""
    at_rest, rig = rest_world(rest.rig), rest.rig
    for limb in limbs:
        bones, solver = limb.bones, limb.solver
        if norm(bend_axis(at_rest, bones, bones.upper)) < STRAIGHT:
            chain = np.flatnonzero(rig.subtree[solver.root] * rig.subtree[:, solver.last])
            knee = int(chain[norm(at_rest[chain, HEAD] - at_rest[bones.lower, HEAD], 1).argmin()])
            axis = rotated(
                from_matrix(at_rest[bones.upper, AXES]), bend_axis(wanted, bones, bones.upper)
            )
            rest = with_channels(rest, [knee], [])
            turn_joint(rest, at_rest, knee, exp(unit(axis) * PREBEND / 2))
    return rest


def bend_axis(world: Array, limb: LimbBones, joint: int) -> Array:
    """(3, 1): the mean axis of a limb's bend, in a joint's space. Its length is the bend's sine."""
    upper, lower = np.diff(world[[limb.upper, limb.lower, limb.end], HEAD], axis=0)
    axes = cross(upper, lower) / (norm(upper) * norm(lower) + TINY)
    local = rotated(conjugate(from_matrix(world[joint, AXES])), axes)
    return np.asarray(local.mean(1, keepdims=True))


def ik_shares(rest: Motion, limbs: Sequence[IkLimb], play: Player) -> Array:
    """(limbs,): how far each limb follows its IK control, from 0 to 1."""
    if not limbs:
        return np.zeros(0)
    world, at_rest = play(rest), rest_world(rest.rig)
    bent = play(_bent(rest, world, limbs))
    shares_followed = [
        norm(bent[limb.bones.end, HEAD] - world[limb.bones.end, HEAD])
        / norm(_bent_tip(limb, at_rest) - limb.solver.tip_in(at_rest))
        for limb in limbs
    ]
    return np.concatenate(shares_followed).clip(0, 1)


def find_linkage(
    rest: Motion,
    mechanism: Mechanism,
    parents: dict[int, int | None],
    limbs: Sequence[LimbBones],
    ik: list[IkLimb],
    play: Player,
) -> Linkage:
    """`parents` has the bones to pose, from the hips outwards, each with the next of them above it.

    `ik` are the limbs that IK drives now. The hips get their controls first. Each other bone that
    IK does not pose then gets its limb's IK control, or else the control that aims the most bones,
    or else is turned directly if it is a limb's upper or lower bone and its constraints allow that.
    """
    base = _bent(rest, play(rest), ik) if ik else rest
    world = play(base)
    turns, aims, swings, kept_shares = _turns(base, world, mechanism.turnable, play)
    shifts = _shifts(base, world, mechanism.movable, play)
    linkage = Linkage(base, world, turns, swings, shifts, ik)
    bones, hips = list(parents), next(iter(parents))
    below = _descendants(parents, len(world))
    posed_by_ik = np.zeros(len(world), bool)
    for limb in ik:
        # The bones from the upper one down to the hand or foot, which itself is left out.
        posed_by_ik |= below[limb.bones.upper] & (
            below[:, limb.bones.end] | below[:, limb.bones.lower]
        )
        posed_by_ik[limb.bones.end] = False

    in_limb = np.asarray(below[[limb.upper for limb in limbs]].any(0))

    _link_hips(linkage, mechanism, hips, limbs)
    ends = {limb.bones.end: limb for limb in ik}
    linkage.movers |= {limb.solver.target: limb.mover for limb in ik}
    for bone in (bone for bone in bones[1:] if not posed_by_ik[bone]):
        # A control is free if it is not taken, and aims nothing but this bone and those below it.
        outside = [other for other in bones if not below[bone, other]]
        is_free = np.asarray(~aims[outside].any(0))
        is_free[[turner.control for turner in linkage.turners]] = False
        candidates = [c for c in mechanism.turnable if is_free[c] and aims[bone, c]]
        if bone in ends and aims[bone, mover := ends[bone].mover] and is_free[mover]:
            linkage.turners.append(Turner(mover, bone, not turns[bone, mover]))
        elif candidates:
            # A tweak turns the bone too, but leaves its children behind.
            control = min(
                candidates,
                key=lambda c: (-aims[bones, c].sum(), mechanism.ranks[c], -linkage.reach(c)),
            )
            linkage.turners.append(Turner(control, bone, not turns[bone, control]))
            if bone not in ends and _is_loose(linkage, control, bone, parents[bone], in_limb[bone]):
                linkage.movers[bone] = control
        elif kept_shares[bone] > PARTLY and any(bone in (limb.upper, limb.lower) for limb in limbs):
            linkage.turners.append(Turner(bone, bone))
    for limb in ik:
        _link_reverse_foot(linkage, mechanism, limb, aims)
    return linkage


def _link_hips(
    linkage: Linkage, mechanism: Mechanism, hips: int, limbs: Sequence[LimbBones]
) -> None:
    """The controls that carry the body, and if possible leave the feet where they are."""
    heads = linkage.world[:, HEAD, :, 0]
    feet = [limb.solver.target for limb in linkage.limbs if limb.bones.is_leg]
    takes_feet = np.asarray((linkage.shifts | linkage.turns)[feet].any(0))
    is_far = norm(heads - heads[hips], 1) > NEAR
    uppers = [limb.upper for limb in limbs]

    def best(controls: list[int], carried: Array) -> int | None:
        return min(
            (control for control in controls if carried[hips, control]),
            key=lambda c: (takes_feet[c], -(linkage.swings | carried)[uppers, c].sum(), is_far[c]),
            default=None,
        )

    if (turner := best(mechanism.turnable, linkage.turns)) is not None:
        linkage.turners.append(Turner(turner, hips))
    if (mover := best(mechanism.movable, linkage.shifts)) is not None:
        linkage.movers[hips] = mover


def _is_loose(linkage: Linkage, control: int, bone: int, parent: int | None, in_limb: bool) -> bool:
    """Whether the control places its bone too, because the bone above leaves it behind.

    A spine without controls of its own is bent by moving the control at its top.
    """
    above = [turner.control for turner in linkage.turners if turner.bone == parent]
    is_carried = linkage.swings[bone, above[0]] if above else in_limb
    return bool(linkage.shifts[bone, control] and not is_carried)


def _link_reverse_foot(linkage: Linkage, mechanism: Mechanism, limb: IkLimb, aims: Array) -> None:
    """Toes without a control turn with the whole foot's, and the heel lifts about the ball."""
    foot, toe, turners = limb.bones.end, limb.bones.toe, linkage.turners
    if toe is None or any(turner.bone == toe for turner in turners) or not aims[toe, limb.mover]:
        return
    for ball in mechanism.turnable:
        if aims[foot, ball] and not aims[toe, ball] and linkage.turns[ball, limb.mover]:
            turners[:] = [turner for turner in turners if turner.bone != foot]
            for control, bone in ((limb.mover, toe), (ball, foot)):
                turners.append(Turner(control, bone, not linkage.turns[bone, control]))
            return


def _descendants(parents: dict[int, int | None], count: int) -> Array:
    """(J, J): the column's bone is the row's, or hangs from it."""
    below = np.eye(count, dtype=bool)
    for bone, parent in parents.items():
        if parent is not None:
            below[:, bone] |= below[:, parent]
    return below


def _bent_tip(limb: IkLimb, at_rest: Array) -> Array:
    root = at_rest[limb.bones.upper, HEAD]
    return np.asarray(root + BENT * (limb.solver.tip_in(at_rest) - root))


def _bent(rest: Motion, world: Array, limbs: Sequence[IkLimb]) -> Motion:
    """The rest pose with each IK target drawn in to `BENT` of its limb's reach."""
    by_mover = {limb.mover: limb for limb in limbs}
    bent, at_rest = with_channels(rest, [], list(by_mover)), rest_world(rest.rig)
    for mover, limb in by_mover.items():
        shift_joint(bent, world, mover, _bent_tip(limb, at_rest) - world[limb.solver.target, HEAD])
    return bent


def _shifts(pose: Motion, world: Array, controls: list[int], play: Player) -> Array:
    """(J, J): the row's head follows when the column's control is shifted."""
    shifts = np.zeros((len(world), len(world)), bool)
    if controls:
        moves = head_moves(with_channels(pose, [], controls), world, controls, play)
        shifts[:, controls] = norm(moves - SHIFT * ASKEW, 1) < AGREEMENT * SHIFT
    return shifts


def _turns(
    pose: Motion, world: Array, controls: list[int], play: Player
) -> tuple[Array, Array, Array, Array]:
    """Turn each control a little. Gives three (J, J) masks, by joint and control, and (J,) shares.

    A joint turns if its whole orientation follows, aims if at least its Y axis does, and swings if
    its head goes round the control's. The share is how much of its own turn a control shows.
    """
    turns, aims, swings = np.zeros((3, len(world), len(world)), bool)
    kept_shares = np.zeros(len(world))
    if not controls:
        return turns, aims, swings, kept_shares
    turn = exp(ASKEW * TURN / 2)
    nudges: list[Nudge] = [(turn_joint, control, turn) for control in controls]
    played = play_nudged(with_channels(pose, controls, []), world, nudges, play)
    for joint, (before, after) in enumerate(zip(world, played, strict=True)):
        change = multiply(from_matrix(after[AXES]), conjugate(from_matrix(before[AXES])))
        shares = 2 * log(change) / TURN
        turns[joint, controls] = norm(shares - ASKEW) < AGREEMENT
        aims[joint, controls] = _goes_along(before[1], after[1] - before[1], turn)
        arms = before[HEAD] - world[controls, HEAD, :, 0].T
        swings[joint, controls] = _goes_along(arms, after[HEAD] - before[HEAD], turn)
        if joint in controls:
            kept_shares[joint] = shares[:, controls.index(joint)] @ ASKEW[:, 0]
    return turns, aims | turns, swings, kept_shares


def _goes_along(vectors: Array, changes: Array, turn: Array) -> Array:
    """Whether the (3, n) vectors change as the turn would change them."""
    expected = rotated(turn, vectors) - vectors
    return np.asarray(norm(changes - expected) <= AGREEMENT * norm(expected) + 1e-6)
