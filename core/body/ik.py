"""Inverse kinematics for limbs, on all frames at once.

This is analytic two-bone IK, extended to several knees: bisection finds the knee angle that gives
the right length, and the hip then aims the limb. Soft IK keeps a knee from snapping straight. A
limb with an IK control has that control moved instead. A motion and targets go in, and a motion
comes out. Lengths are in rig sizes, and time is the last axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ..math import rotations
from ..math.rotations import TINY, conjugate, cross, exp, log, multiply, norm, rotated, unit
from ..model.evaluator import Player, in_steps, kinematic_playback
from ..model.kinematics import AXES, HEAD, placed
from ..model.motion import Motion
from ..model.rest import rest_world
from ..model.rig import Rig
from ..steps import Array, Steps, by_frames
from .chains import Chain
from .posing import shift_joint, turn_joint, with_channels

STAGE = "Locking the feet"

LEVER = 0.12  # an error in orientation counts as it would this far away, about a foot's length
REACHED = 5e-5  # an error below this ends the iteration
ROUNDS = 4  # a plain skeleton needs one; constraints and uneven scales need more
PROGRESS = 0.9  # a round that leaves more than this share of the error has hit the limb's limit
SOFT = 3e-4, 5e-3  # soft IK: how far short of full length a knee slows down, planted and in the air
FOLDED = np.radians(165)  # the furthest that a knee bends
UNCLEAR = 0.02  # the cubed sine of a bend too slight to show the knee's plane
BISECTIONS = 17  # of the knee's angle
HIPS_EASE = 0.15  # seconds, over which a move of the hips is smoothed
HIPS_RESERVE = 0.98  # the hips move once a leg would pass this share of its length


@dataclass(frozen=True)
class EffectorTarget:
    """Where a limb's end should be over time."""

    chain: Chain
    place: Array  # (3, T)
    orientation: Array  # (4, T)
    planted: Array  # (T,): 1 where it must be exact, and down to 0 where smoothness comes first

    def during(self, rows: Array | slice) -> "EffectorTarget":
        return EffectorTarget(
            self.chain, self.place[:, rows], self.orientation[:, rows], self.planted[rows]
        )

    def errors(self, rig: Rig, world: Array) -> Array:
        """(T,): the distance from the target, plus the error in orientation at `LEVER`."""
        place, orientation = end_of(self.chain, rig, world)
        angle = 2 * norm(log(multiply(self.orientation, conjugate(orientation))))
        return norm(self.place - place) + LEVER * angle * (self.chain.turner is not None)


def end_of(chain: Chain, rig: Rig, world: Array) -> tuple[Array, Array]:
    """The (3, T) place and the (4, T) orientation of a limb's end."""
    end = [chain.end]
    place = placed(world[end], chain.tip * rig.tails[end])[0]
    return place.astype(float), rotations.from_matrix(world[chain.end, AXES])


def solve_ik(
    motion: Motion,
    targets: Sequence[EffectorTarget],
    play: Player = kinematic_playback,
    hips: int | None = None,
    world: Array | None = None,
    stage: str = STAGE,
) -> Steps[tuple[Motion, Array]]:
    """The motion with each limb's end on its target, and the (n, T) errors that remain.

    Controls without curves get channels, after the others. The joint `hips`, if given, is moved
    where the limbs are too short. `world` saves playing the motion as it is.
    """
    rig = motion.rig
    if world is None:
        world = yield from in_steps(play, motion, stage)
    motion = with_controls(motion, [target.chain for target in targets], hips)
    if hips is not None:
        limbs = [(_corners(t.chain, rig, world), t.place, t.planted) for t in targets]
        shift_joint(motion, world, hips, hips_shift(limbs, motion))
        world = yield from in_steps(play, motion, stage)
    errors = np.empty((len(targets), len(motion.times)))
    for target, remaining in zip(targets, errors, strict=True):
        yield stage
        remaining[:] = target.errors(rig, world)
    unsolved = errors > 0  # near a straight knee, skipping even a tiny error would show as a kink
    rows = np.arange(len(motion.times))  # those that `world` holds
    for _ in range(ROUNDS):
        if not len(left := np.flatnonzero(unsolved[:, rows].any(0))):
            break
        if len(left) < len(rows):
            rows, world = rows[left], (yield from _taken(world, left, stage))
        trial = motion.during(rows)
        active = [target.during(rows) for target in targets]
        for target in active:
            yield from _step(trial, world, target, stage)
        world = yield from in_steps(play, trial, stage)
        for target, remaining, is_unsolved in zip(active, errors, unsolved, strict=True):
            yield stage
            trial_errors = target.errors(rig, world)
            improves = trial_errors < PROGRESS * remaining[rows]
            taken = is_unsolved[rows] & (improves | (target.chain.mover is None))
            channels = np.flatnonzero(np.isin(motion.joints, target.chain.controls))
            motion.values[np.ix_(channels, rows[taken])] = trial.values[channels][:, taken]
            remaining[rows[taken]] = trial_errors[taken]
            is_unsolved[rows] &= improves & (trial_errors > REACHED)
            if target.chain.mover is None:  # another round would undo soft IK
                points = _corners(target.chain, rig, world)
                slack = norm(np.diff(points, axis=0), 1).sum(0) - norm(target.place - points[0])
                is_unsolved[rows] &= slack > 2 * np.interp(target.planted, (0, 1), SOFT[::-1])
    return motion, errors


def with_controls(motion: Motion, chains: Sequence[Chain], hips: int | None = None) -> Motion:
    """A copy with a channel for all that the solver changes."""
    turning = [j for c in chains for j in c.controls if j != c.mover or j == c.turner]
    moving = [joint for joint in (hips, *(chain.mover for chain in chains)) if joint is not None]
    return with_channels(motion, turning, moving)


def _taken(world: Array, rows: Array, stage: str) -> Steps[Array]:
    return by_frames(lambda chunk: world.take(rows[chunk], -1), len(rows), len(world), stage)


def _step(motion: Motion, world: Array, target: EffectorTarget, stage: str) -> Steps[None]:
    """One round, in place: moves the IK control or turns the pivots, and then orients the end."""
    chain = target.chain
    place, orientation = end_of(chain, motion.rig, world)
    turn = multiply(target.orientation, conjugate(orientation))
    if chain.mover is not None:
        arm = world[chain.mover, HEAD] - place
        swing = rotated(turn, arm) - arm if chain.turner == chain.mover else 0
        shift_joint(motion, world, chain.mover, target.place - place + swing)
    else:
        yield stage
        points, axes = _corners(chain, motion.rig, world), _knee_axes(motion.rig, world, chain)

        def turns_on(rows: slice) -> Array:
            knees, part = [axis[:, rows] for axis in axes], target.during(rows)
            return np.array(limb_turns(points[..., rows], knees, part.place, part.planted))

        turns = yield from by_frames(turns_on, len(motion.times), len(points), stage)
        for joint, pivot_turn in zip(chain.pivots, turns, strict=True):
            yield stage
            turn_joint(motion, world, joint, pivot_turn)
            turn = multiply(conjugate(pivot_turn), turn)
    yield stage
    if chain.turner is not None:
        turn_joint(motion, world, chain.turner, turn)


def _corners(chain: Chain, rig: Rig, world: Array) -> Array:
    """(n, 3, T): the hip, the knees and the end."""
    end = placed(world[[chain.end]], chain.tip * rig.tails[[chain.end]])
    return np.concatenate([world[list(chain.pivots), HEAD], end]).astype(float)


def _knee_axes(rig: Rig, world: Array, chain: Chain) -> list[Array]:
    """The (3, T) axis of each knee: the normal of its bend, or its usual axis if it is straight."""
    joints = [*chain.pivots, chain.end]
    poses = np.concatenate([rest_world(rig)[joints], world[joints]], -1).astype(float)
    tail = placed(poses[-1:], rig.tails[joints[-1:]])[0]
    points = [*poses[:-1, HEAD], tail if chain.tip else poses[-1, HEAD]]
    links, axes = [unit(link) for link in np.diff(points, axis=0)], []
    for knee in range(1, len(links)):
        orientation = rotations.from_matrix(poses[knee - 1, AXES])
        bend = cross(links[knee - 1], links[knee])
        # A knee that never bends is taken to point towards the toes, or else to turn about X.
        hint = cross(unit(tail - points[-1]), links[knee]) + unit(poses[knee, 0]) / 10
        usual = rotated(conjugate(orientation), bend + UNCLEAR * hint).sum(1, keepdims=True)
        axis = bend * norm(bend) ** 2 + UNCLEAR * rotated(orientation, unit(usual))
        axes.append(unit(axis)[:, 1:])
    return axes


def limb_turns(points: Array, axes: list[Array], place: Array, planted: Array) -> list[Array]:
    """The turn of each pivot in the pose as it is: the knees set the length, and the hip aims."""
    links, wanted = np.diff(points, axis=0), place - points[0]
    bends = _bends(links, axes, norm(wanted), planted) if axes else links[:0, 0]
    knees = [exp(axis * bend / 2) for axis, bend in zip(axes, bends, strict=True)]
    now, wanted = unit(_span(links, axes, bends)), unit(wanted)
    aim = np.concatenate([1 + (now * wanted).sum(0, keepdims=True) + TINY, cross(now, wanted)])
    return [unit(aim), *knees]


def _span(links: Array, axes: list[Array], bends: Array) -> Array:
    """(3, T): from the hip to the end, once the knees have bent further by these angles."""
    span = links[-1]
    for link, axis, bend in zip(links[-2::-1], axes[::-1], bends[::-1], strict=True):
        along = axis * (axis * span).sum(0)
        span = link + along + (span - along) * np.cos(bend) + cross(axis, span) * np.sin(bend)
    return np.asarray(span)


def _bends(links: Array, axes: list[Array], length: Array, planted: Array) -> Array:
    """(knees, T): how much further each knee must bend. Several knees keep their proportions."""
    angles = np.array(
        [
            np.arctan2(
                (cross(upper, lower) * axis).sum(0),
                (upper * lower).sum(0) - (upper * axis).sum(0) * (lower * axis).sum(0),
            )
            for upper, lower, axis in zip(links, links[1:], axes, strict=False)
        ]
    )
    sizes = np.abs(angles) + 1e-4
    shares = sizes / sizes.max(0)

    # Soft IK: full length is approached exponentially, or the knee would snap straight.
    longest = norm(_span(links, axes, -angles))
    soft = np.interp(planted, (0, 1), SOFT[::-1])
    soft = np.minimum(soft, (longest - norm(links.sum(0))) / 2).clip(1e-9)
    slack = longest - length
    soft_slack = soft * (1 + np.exp((slack / soft - 2).clip(-50, 0)))
    length = longest - np.maximum(slack, soft_slack)

    step = np.maximum(FOLDED, sizes.max(0)) / 2
    angle = step.copy()
    for _ in range(BISECTIONS):
        step /= 2
        angle += np.copysign(step, norm(_span(links, axes, angle * shares - angles)) - length)
    # A knee that is bent backwards is corrected in proportion to how planted the foot is.
    return np.asarray(angle * shares - sizes + planted * (sizes - angles))


def hips_shift(limbs: list[tuple[Array, Array, Array]], motion: Motion) -> Array:
    """(3, T): a smooth move that brings every planted target within reach.

    Each limb has its (n, 3, T) points from hip to end, its target's place, and how planted it is.
    """
    width = 2 * round(HIPS_EASE * motion.rate) + 1
    shift = np.zeros((3, len(motion.times)))
    for points, place, planted in limbs * ROUNDS:
        longest = HIPS_RESERVE * norm(np.diff(points, axis=0), 1).sum(0)
        wanted = place - points[0] - shift
        shortfall = (norm(wanted) - np.maximum(longest, norm(points[-1] - points[0]))).clip(0)
        # A foot that is not yet planted may fall short, so it has little weight.
        shortfall = maximum_filter1d(shortfall * planted**3, width)
        for _ in range(2):
            shortfall = uniform_filter1d(shortfall, width // 2 | 1)
        shift += shortfall * unit(uniform_filter1d(wanted, width))
    return shift
