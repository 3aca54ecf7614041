"""A goal's residuals linearised about its source, which is several times quicker to evaluate.

This is the geometric Jacobian of robotics. Each channel gives its joint a twist: an angular
velocity, and the velocity of the origin. Twists add up along a limb, so no pose is worked out.
A fit that used it is checked with the exact residuals at the end.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from ..math.rotations import TINY, cross, norm
from ..model.kinematics import AXES, HEAD
from ..model.metric import Space
from ..model.rig import ROTATION
from ..steps import Array
from .goal import Goal

CARE = 1.03  # on every error, for the second order and for the side points, which are left out
SPIN, SPEED, GROWTH = slice(0, 3), slice(3, 6), 6  # of a twist; the last is a quaternion's length
POSES = 5  # in which to tell points apart, and to take their distance from each joint


@dataclass(frozen=True)
class Items:
    """Some items of a measure."""

    number: int  # of the measure in the metric
    chosen: Array
    carriers: Array  # for each, the joint among the fitted ones that it moves with


@dataclass(frozen=True)
class Terms:
    """What the first order needs on some rows, which are the last axis of each array."""

    twists: Array  # (moving, 7, n)
    points: Array  # (3, N, n)
    # The residuals of the points and of the turns that come from curves which are not fitted.
    offsets: list[Array]

    def take(self, rows: Array) -> "Terms":
        offsets = [offset.take(rows, -1) for offset in self.offsets]
        return Terms(self.twists.take(rows, -1), self.points.take(rows, -1), offsets)

    def joined(self, later: "Terms") -> "Terms":
        first, second = ([terms.twists, terms.points, *terms.offsets] for terms in (self, later))
        twists, points, *offsets = (
            np.concatenate(pair, -1) for pair in zip(first, second, strict=True)
        )
        return Terms(twists, points, offsets)


class Jacobian:
    def __init__(self, goal: Goal) -> None:
        """For a goal whose joints are rigid."""
        self.goal, motion = goal, goal.motion
        self._known: Terms | None = None
        self._places = np.full(len(motion.times), -1)  # of each row among the known terms
        joints, owners = np.unique(motion.joints[goal.moving], return_inverse=True)
        above = motion.rig.subtree[joints]
        self._carrier = np.where(above.any(0), len(joints) - 1 - above[::-1].argmax(0), -1)
        self.sum_by_joint = _summing(owners, len(joints))  # adds up each joint's channels
        self.carried = csr_array(above[:, joints].T)

        rows = np.linspace(0, len(motion.times) - 1, POSES).astype(int)
        self._state = {Space.WORLD: goal.kinematics.of(motion.during(rows)).world}
        self.points = self._items("ENDS", "SKIN")
        self.turns, self.bends = self._items("TURNS", "AIM"), self._items("BENDS")
        self.lengths = self._items("LENGTHS")
        self.plain = [n for n, m in enumerate(goal.metric.measures) if m.space is Space.VALUES]
        self.groups = [self.points, self.turns, self.bends, self.lengths]
        self.carriers = [
            np.concatenate([rows[:0], *(i.carriers for i in group)]) for group in self.groups
        ]
        self.gathering = [_summing(carriers, len(joints)) for carriers in self.carriers]
        self.returning = self.carried.T, owners

        # How fast each item moves per unit of each channel, squared. Only the preconditioner asks.
        terms, moves = self._terms(rows), above[owners][:, joints]
        spins, speeds = (terms.twists[:, part].swapaxes(0, 1)[:, :, None] for part in (SPIN, SPEED))
        is_owner = np.eye(len(joints), dtype=np.float32)[owners]
        turning = (spins**2).sum(0).mean(-1)
        self.speeds = [
            csr_array(affects[:, carriers] * squares)
            for affects, carriers, squares in zip(
                (moves, moves, is_owner, is_owner),
                self.carriers,
                (
                    ((speeds + cross(spins, terms.points[:, None])) ** 2).sum(0).mean(-1),
                    turning,
                    turning,
                    (terms.twists[:, GROWTH, None] ** 2).mean(-1),
                ),
                strict=True,
            )
        ]

    def terms(self, rows: Array) -> Terms:
        """They are worked out once for each row, when it is first asked for."""
        if len(missing := rows[self._places[rows] < 0]):
            terms = self._terms(missing)
            self._places[missing] = np.arange(len(missing)) + self._places.max() + 1
            self._known = self._known.joined(terms) if self._known else terms
        assert self._known is not None
        return self._known.take(self._places[rows])

    def _items(self, *names: str) -> list[Items]:
        """A head is mostly its parent's tail, and the same point needs measuring only once."""
        items = []
        for number, measure in enumerate(self.goal.metric.measures):
            if measure.name in names:
                carriers = self._carrier[measure.owners]
                chosen = np.flatnonzero(carriers >= 0)
                if measure.name == "ENDS":
                    places = measure.residuals(self._state).reshape(len(carriers), -1)[chosen]
                    chosen = chosen[
                        np.sort(np.unique(places.round(4) + 0, return_index=True, axis=0)[1])
                    ]
                items.append(Items(number, chosen, carriers[chosen]))
        return items

    def _terms(self, rows: Array) -> Terms:
        goal, measures = self.goal, self.goal.metric.measures
        posed = goal.kinematics.of(motion := goal.motion.during(rows))
        places, origin = (
            (motion.components[goal.moving], motion.joints[goal.moving]),
            posed.world[-1, HEAD],
        )
        twists = np.zeros((len(goal.moving), GROWTH + 1, len(rows)), np.float32)
        spins, speeds = goal.kinematics.velocities(posed, places)
        heads = (posed.world[places[1], HEAD] - origin).swapaxes(0, 1)
        twists[:, SPIN], twists[:, SPEED] = (
            spins,
            speeds + cross(heads, spins.swapaxes(0, 1)).swapaxes(0, 1),
        )
        lengths = norm(posed.pose[ROTATION])[places[1]] + TINY
        twists[:, GROWTH] = posed.pose[places] / lengths * motion.is_rotation[goal.moving, None]

        def points_of(world: Array) -> Array:
            points = [
                measures[items.number].residuals({Space.WORLD: world})[items.chosen]
                for items in self.points
            ]
            return np.concatenate([np.zeros((0, 3, len(rows)), np.float32), *points]).swapaxes(0, 1)

        offsets = []
        if (goal.source is not goal.motion or goal.original) and Space.WORLD in goal.metric.spaces:
            target = goal.target(rows)[Space.WORLD]
            owners = np.concatenate(
                [rows[:0], *(measures[items.number].owners[items.chosen] for items in self.turns)]
            )
            wanted, actual = (
                world[owners, AXES].transpose(2, 1, 0, 3) for world in (target, posed.world)
            )
            turned = cross(wanted, actual).sum(1) / (2 * norm(actual[:, 0]) ** 2)
            offsets = [points_of(posed.world - target), turned]
        return Terms(
            twists, np.ascontiguousarray(points_of(posed.world) - origin[:, None]), offsets
        )


class LinearisedResiduals:
    def __init__(self, model: Jacobian, rows: Array, factors: Array) -> None:
        goal = model.goal
        self._model, self._terms = model, model.terms(rows)
        self._plain = [goal.metric.measures[number] for number in model.plain]
        weights = goal.weights(goal.metric, rows, CARE * factors)
        self._used = [kind for kind, carriers in enumerate(model.carriers) if len(carriers)]
        self.names = [("ENDS", "TURNS", "BENDS", "LENGTHS")[kind] for kind in self._used]
        self.names += [measure.name for measure in self._plain]
        self.weights = [
            np.concatenate([weights[items.number][items.chosen] for items in model.groups[kind]])
            for kind in self._used
        ]
        self.weights += [weights[number] for number in model.plain]

    def evaluate(self, _values: Array, drift: Array) -> tuple[list[Array], None]:
        model, terms, shape = self._model, self._terms, (-1, *self._terms.twists.shape[1:])
        local = model.sum_by_joint @ (terms.twists * drift[:, None]).reshape(len(drift), -1)
        accumulated = (model.carried @ local).reshape(shape)
        points, turns, bends, lengths = model.carriers
        twists, local = accumulated[points].swapaxes(0, 1), local.reshape(shape)
        moved, turned = twists[SPEED] + cross(twists[SPIN], terms.points), accumulated[turns, SPIN]
        if terms.offsets:
            moved += terms.offsets[0]
            turned += terms.offsets[1].swapaxes(0, 1)
        by_kind = moved.swapaxes(0, 1), turned, local[bends, SPIN], local[lengths, GROWTH, None]
        plain = [measure.residuals({Space.VALUES: drift}) for measure in self._plain]
        return [*(by_kind[kind] for kind in self._used), *plain], None

    def gradient(self, _cache: None, weighted: list[Array | None]) -> Array:
        model, terms = self._model, self._terms
        by_kind = {
            kind: residuals
            for kind, residuals in zip(self._used, weighted, strict=False)
            if residuals is not None
        }

        def gathered(kind: int, loads: Array) -> Array:
            summed = model.gathering[kind] @ loads.reshape(len(loads), -1)
            return np.asarray(summed).reshape(-1, *loads.shape[1:])

        loads = np.zeros((model.sum_by_joint.shape[0], *terms.twists.shape[1:]), np.float32)
        if 0 in by_kind:
            torques = cross(terms.points, by_kind[0].swapaxes(0, 1)).swapaxes(0, 1)
            loads[:, :GROWTH] = gathered(0, np.concatenate([torques, by_kind[0]], 1))
        if 1 in by_kind:
            loads[:, SPIN] += gathered(1, by_kind[1])
        carrying, owners = model.returning
        loads = (carrying @ loads.reshape(len(loads), -1)).reshape(loads.shape)
        if 2 in by_kind:
            loads[:, SPIN] += gathered(2, by_kind[2])
        if 3 in by_kind:
            loads[:, GROWTH, None] = gathered(3, by_kind[3])
        gradient = np.einsum("cit,cit->ct", terms.twists, loads[owners])
        for measure, residuals in zip(self._plain, weighted[len(self._used) :], strict=True):
            gradient += 0 if residuals is None else measure.transposed(residuals)
        return np.asarray(gradient)

    def diagonal(self, _cache: None, squared_weights: list[Array]) -> Array:
        by_kind = [
            self._model.speeds[kind] @ squares
            for kind, squares in zip(self._used, squared_weights, strict=False)
        ]
        plain = zip(self._plain, squared_weights[len(self._used) :], strict=True)
        return np.asarray(
            sum([*by_kind, *(measure.diagonal(squares) for measure, squares in plain)])
        )


def _summing(owners: Array, count: int) -> csc_array:
    """The matrix that adds up rows by their owners."""
    layout = np.ones(len(owners), np.float32), owners, np.arange(len(owners) + 1)
    return csc_array(layout, (count, len(owners)))
