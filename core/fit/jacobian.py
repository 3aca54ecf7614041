"""A goal's residuals linearised about its source, which is several times quicker to evaluate.

This is the geometric Jacobian of robotics. Each channel gives its joint a twist: an angular
velocity, and the velocity of the origin. Twists add up along a limb, so no pose is worked out.
A fit that used it is checked with the exact residuals at the end.

`Jacobian` holds J for a goal, in factors. `LinearisedResiduals` takes changes of the channels, and
gives the residuals r, JᵀWr and the diagonal of JᵀWJ. An item is one point or rotation that the
metric measures. Its carrier is the nearest fitted joint at or above its own.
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

# Scales every error up, to allow for the second-order terms and the side points that are left out.
SAFETY_FACTOR = 1.03
# The rows of a twist: angular velocity, linear velocity, and the rate of a quaternion's length.
ANGULAR, LINEAR, GROWTH = slice(0, 3), slice(3, 6), 6
MOST_POINTS, APART = 4, 0.08  # of the skin on one carrier, and the rig sizes between them
POSES = 5  # how many poses are sampled to find duplicate points and to estimate the diagonal

# The kinds of residual: positions, rotations in the world, rotations in the parent's space, and
# quaternion lengths. The first two depend on all joints above, and the others on one joint only.
KINDS = POINTS, TURNS, BENDS, LENGTHS = range(4)
MEASURES = {
    POINTS: ("ENDS", "SIDES", "SKIN"),
    TURNS: ("TURNS", "AIM"),
    BENDS: ("BENDS",),
    LENGTHS: ("LENGTHS",),
}


@dataclass(frozen=True)
class Items:
    """Some items of a measure."""

    number: int  # the measure's index in the metric
    chosen: Array  # indices into the measure's items
    carriers: Array  # for each, its carrier's index among the fitted joints


@dataclass(frozen=True)
class Terms:
    """The factors of J that change with the pose. The last axis of each array is n rows."""

    twists: Array  # (moving, 7, n), per unit of each channel
    points: Array  # (3, points, n), their positions from the twists' origin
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
    """The sparse sums that lead from channels to items, and a cache of each row's `Terms`."""

    def __init__(self, goal: Goal) -> None:
        """For a goal whose joints are rigid."""
        self.goal, motion = goal, goal.motion
        self._cache: Terms | None = None
        self._cache_index = np.full(len(motion.times), -1)  # each row's column in the cache, or -1
        joints, self.channel_joints = np.unique(motion.joints[goal.moving], return_inverse=True)
        above = motion.rig.subtree[joints]  # (fitted, J): 1 where the first carries the second
        # Parents come before children, so the last fitted joint above is the nearest.
        self._carrier = np.where(above.any(0), len(joints) - 1 - above[::-1].argmax(0), -1)
        self.is_rotation = motion.is_rotation[goal.moving, None]  # (moving, 1)
        self.sum_by_joint = _summing(self.channel_joints, len(joints))
        self.sum_over_ancestors = csr_array(above[:, joints].T)
        self.sum_over_descendants = self.sum_over_ancestors.T

        rows = np.linspace(0, len(motion.times) - 1, POSES).astype(int)
        self._state = {Space.WORLD: goal.kinematics.of(motion.during(rows)).world}
        # These measures are linear in the channels already.
        self.value_measures = [
            n for n, measure in enumerate(goal.metric.measures) if measure.space is Space.VALUES
        ]
        # The next four lists have an entry for each kind.
        self.items = [self._items(*MEASURES[kind]) for kind in KINDS]
        self.carriers = [
            np.concatenate([rows[:0], *(i.carriers for i in group)]) for group in self.items
        ]
        self.sum_by_carrier = [_summing(carriers, len(joints)) for carriers in self.carriers]
        self.squared_speeds = self._squared_speeds(rows, above[self.channel_joints][:, joints])

    @classmethod
    def of(cls, goal: Goal) -> "Jacobian | None":
        """None if a joint changes its size or shape, which twists cannot describe."""
        return None if goal.kinematics.rigid_lengths is None else cls(goal)

    def _squared_speeds(self, rows: Array, moves: Array) -> list[csr_array]:
        """(moving, items) for each kind: J's squared entries, averaged over the rows.

        `moves` says which fitted joints each channel moves. Only the preconditioner needs these.
        """
        terms = self._terms(rows)
        angular, linear = (
            terms.twists[:, part].swapaxes(0, 1)[:, :, None] for part in (ANGULAR, LINEAR)
        )
        is_owner = np.eye(moves.shape[1], dtype=np.float32)[self.channel_joints]
        of_points = ((linear + cross(angular, terms.points[:, None])) ** 2).sum(0).mean(-1)
        of_rotations = (angular**2).sum(0).mean(-1)
        of_lengths = (terms.twists[:, GROWTH, None] ** 2).mean(-1)
        return [
            csr_array(moves[:, self.carriers[POINTS]] * of_points),
            csr_array(moves[:, self.carriers[TURNS]] * of_rotations),
            csr_array(is_owner[:, self.carriers[BENDS]] * of_rotations),
            csr_array(is_owner[:, self.carriers[LENGTHS]] * of_lengths),
        ]

    def terms(self, rows: Array) -> Terms:
        """The terms on these rows. Each row's are computed on first use, and cached."""
        if len(missing := rows[self._cache_index[rows] < 0]):
            terms = self._terms(missing)
            self._cache_index[missing] = np.arange(len(missing)) + self._cache_index.max() + 1
            self._cache = self._cache.joined(terms) if self._cache else terms
        assert self._cache is not None
        return self._cache.take(self._cache_index[rows])

    def _items(self, *names: str) -> list[Items]:
        """The items of the named measures that a fitted joint moves.

        A head mostly lies on its parent's tail, and such a point is listed only once, unless one of
        the two is held more tightly, as a planted ankle is.
        """
        if any(measure.name == "TURNS" for measure in self.goal.metric.measures):
            names = tuple(set(names) - {"SIDES"})  # the limit on turns holds the side points too
        items = []
        for number, measure in enumerate(self.goal.metric.measures):
            if measure.name in names:
                carriers = self._carrier[measure.owners]
                chosen = np.flatnonzero(carriers >= 0)
                if measure.name == "ENDS":
                    places = measure.residuals(self._state).reshape(len(carriers), -1).round(4) + 0
                    tightness = self.goal.tightness[measure.owners[::2]].sum(-1).ravel()
                    traits = np.column_stack([places, tightness])[chosen]
                    chosen = chosen[np.sort(np.unique(traits, return_index=True, axis=0)[1])]
                elif measure.name == "SKIN":
                    places = measure.residuals(self._state).reshape(len(carriers), -1)[chosen]
                    chosen = chosen[_outermost(places / np.sqrt(POSES), carriers[chosen])]
                items.append(Items(number, chosen, carriers[chosen]))
        return items

    def _terms(self, rows: Array) -> Terms:
        goal, measures = self.goal, self.goal.metric.measures
        posed = goal.kinematics.of(motion := goal.motion.during(rows))
        joints = motion.joints[goal.moving]
        places = motion.components[goal.moving], joints
        origin = posed.world[-1, HEAD]  # any point on the body keeps the lever arms short
        twists = np.zeros((len(goal.moving), GROWTH + 1, len(rows)), np.float32)
        angular, linear = goal.kinematics.velocities(posed, places)
        heads = (posed.world[joints, HEAD] - origin).swapaxes(0, 1)
        twists[:, ANGULAR] = angular
        twists[:, LINEAR] = linear + cross(heads, angular.swapaxes(0, 1)).swapaxes(0, 1)
        lengths = norm(posed.pose[ROTATION])[joints] + TINY
        twists[:, GROWTH] = posed.pose[places] / lengths * self.is_rotation

        def points_of(world: Array) -> Array:
            points = [
                measures[items.number].residuals({Space.WORLD: world})[items.chosen]
                for items in self.items[POINTS]
            ]
            return np.concatenate([np.zeros((0, 3, len(rows)), np.float32), *points]).swapaxes(0, 1)

        offsets = []
        if (goal.source is not goal.motion or goal.original) and Space.WORLD in goal.metric.spaces:
            target = goal.target(rows)[Space.WORLD]
            owners = np.concatenate(
                [
                    rows[:0],
                    *(measures[items.number].owners[items.chosen] for items in self.items[TURNS]),
                ]
            )
            wanted, actual = (
                world[owners, AXES].transpose(2, 1, 0, 3) for world in (target, posed.world)
            )
            # The small rotation between two frames is half the sum of their axes' cross products.
            turned = cross(wanted, actual).sum(1) / (2 * norm(actual[:, 0]) ** 2)
            offsets = [points_of(posed.world - target), turned]
        return Terms(
            twists, np.ascontiguousarray(points_of(posed.world) - origin[:, None]), offsets
        )


class LinearisedResiduals:
    """`Residuals` to first order. Lists hold the kinds in use, and then the value measures."""

    def __init__(self, model: Jacobian, rows: Array, factors: Array) -> None:
        goal = model.goal
        self._model, self._terms = model, model.terms(rows)
        self._value_measures = [goal.metric.measures[number] for number in model.value_measures]
        weights = goal.weights(goal.metric, rows, SAFETY_FACTOR * factors)
        self._kinds = [kind for kind, carriers in enumerate(model.carriers) if len(carriers)]
        self.names = [MEASURES[kind][0] for kind in self._kinds]
        self.names += [measure.name for measure in self._value_measures]
        self.weights = [
            np.concatenate([weights[items.number][items.chosen] for items in model.items[kind]])
            for kind in self._kinds
        ]
        self.weights += [weights[number] for number in model.value_measures]

    def evaluate(self, _values: Array, drift: Array) -> tuple[list[Array], Array]:
        """J times the (moving, n) `drift` from the source's values, plus the offsets."""
        model, terms, shape = self._model, self._terms, (-1, *self._terms.twists.shape[1:])
        by_channel = terms.twists * drift[:, None]
        if LENGTHS in self._kinds:
            # A step along the tangent leaves the unit sphere too. A loose tolerance shows that.
            by_channel[:, GROWTH] += model.is_rotation * drift**2 / 2
        local = model.sum_by_joint @ by_channel.reshape(len(drift), -1)
        accumulated = (model.sum_over_ancestors @ local).reshape(shape)
        points, turns, bends, lengths = model.carriers
        twists, local = accumulated[points].swapaxes(0, 1), local.reshape(shape)
        moved = twists[LINEAR] + cross(twists[ANGULAR], terms.points)
        turned = accumulated[turns, ANGULAR]
        if terms.offsets:
            moved += terms.offsets[0]
            turned += terms.offsets[1].swapaxes(0, 1)
        by_kind = moved.swapaxes(0, 1), turned, local[bends, ANGULAR], local[lengths, GROWTH, None]
        of_values = [measure.residuals({Space.VALUES: drift}) for measure in self._value_measures]
        return [*(by_kind[kind] for kind in self._kinds), *of_values], drift

    def gradient(self, drift: Array, weighted: list[Array | None]) -> Array:
        """JᵀWr, as in statics: weighted residuals are forces and torques, summed up each limb."""
        model, terms = self._model, self._terms
        by_kind = {
            kind: residuals
            for kind, residuals in zip(self._kinds, weighted, strict=False)
            if residuals is not None
        }

        def gathered(kind: int, loads: Array) -> Array:
            summed = model.sum_by_carrier[kind] @ loads.reshape(len(loads), -1)
            return np.asarray(summed).reshape(-1, *loads.shape[1:])

        loads = np.zeros((model.sum_by_joint.shape[0], *terms.twists.shape[1:]), np.float32)
        if POINTS in by_kind:
            torques = cross(terms.points, by_kind[POINTS].swapaxes(0, 1)).swapaxes(0, 1)
            loads[:, :GROWTH] = gathered(POINTS, np.concatenate([torques, by_kind[POINTS]], 1))
        if TURNS in by_kind:
            loads[:, ANGULAR] += gathered(TURNS, by_kind[TURNS])
        # A joint bears the loads of all joints below it. Bends and lengths load only their own.
        loads = (model.sum_over_descendants @ loads.reshape(len(loads), -1)).reshape(loads.shape)
        if BENDS in by_kind:
            loads[:, ANGULAR] += gathered(BENDS, by_kind[BENDS])
        if LENGTHS in by_kind:
            loads[:, GROWTH, None] = gathered(LENGTHS, by_kind[LENGTHS])
        loads = loads[model.channel_joints]
        gradient = np.einsum("cit,cit->ct", terms.twists, loads)
        if LENGTHS in by_kind:
            gradient += model.is_rotation * drift * loads[:, GROWTH]
        for measure, residuals in zip(
            self._value_measures, weighted[len(self._kinds) :], strict=True
        ):
            gradient += 0 if residuals is None else measure.transposed(residuals)
        return np.asarray(gradient)

    def diagonal(self, _drift: Array, squared_weights: list[Array]) -> Array:
        """An estimate of the diagonal of JᵀWJ, from the sampled poses."""
        by_kind = [
            self._model.squared_speeds[kind] @ squares
            for kind, squares in zip(self._kinds, squared_weights, strict=False)
        ]
        of_values = zip(self._value_measures, squared_weights[len(self._kinds) :], strict=True)
        return np.asarray(
            sum([*by_kind, *(measure.diagonal(squares) for measure, squares in of_values)])
        )


def _outermost(places: Array, carriers: Array) -> Array:
    """(n,): a few of each carrier's (n, d) points, by farthest-point sampling.

    Points that move as one stray most at their outside. The final check measures the others.
    """
    is_kept = np.zeros(len(places), bool)
    if not len(places):
        return is_kept
    names, groups = np.unique(carriers, return_inverse=True)
    is_member = carriers == names[:, None]
    centres = np.einsum("gn,nd->gd", is_member, places) / is_member.sum(1)[:, None]
    distances = norm(places - centres[groups], 1) + APART  # so each carrier keeps at least one
    for _ in range(MOST_POINTS):
        farthest = np.where(is_member, distances, -1).argmax(1)
        is_kept[farthest[distances[farthest] >= APART]] = True
        distances = np.minimum(distances, norm(places - places[farthest[groups]], 1))
    return is_kept


def _summing(owners: Array, count: int) -> csc_array:
    """The matrix that adds up rows by their owners."""
    layout = np.ones(len(owners), np.float32), owners, np.arange(len(owners) + 1)
    return csc_array(layout, (count, len(owners)))
