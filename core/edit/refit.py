"""The fit, over a few frames whose keys are given."""

from dataclasses import dataclass

import numpy as np

from ..fit.goal import REGULARISATION_BY_COUNT, Goal
from ..fit.recordings import worst_error
from ..fit.rules import CORNER, FIXED_SLOPE, FIXED_VALUE, Rules
from ..fit.state import FitState, Schedule
from ..math.basis import Basis
from ..math.curves import VALUE, Curves, Part
from ..model.evaluator import Evaluator, over, play
from ..model.kinematics import Kinematics
from ..model.metric import Metric, on_lengths
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.sensitivity import sensitivities
from ..steps import Array, finish

EFFORT: Schedule = ((0.6, 4), (0.8, 4))
IN_WORLD = 2  # so many pieces, those that are furthest off, are worth fitting in world space
ENOUGH = 0.3  # percent of rig size


@dataclass(frozen=True)
class KeyLayout:
    """New keys for channels that share them. The first and the last join the rest of the curves."""

    channels: Array  # (C,)
    times: Array  # (K,), all among the motion's
    exact: Array  # (K,), holds the goal's pose
    aligned: Array  # (K, C)
    joins: Array  # (2, C), the slopes at both ends, which stay where those are aligned


def refit(goal: Motion, pieces: list[KeyLayout], in_world: bool = True) -> list[Part]:
    """Curves on the pieces' keys that play like the goal."""
    parts = [_by_channel(goal, piece) for piece in pieces]
    if in_world and goal.rig.predicted.all() and parts:
        weights = sensitivities(goal) / PERCENT
        errors = np.abs(_playing(goal, parts).values - goal.values).max(1) * weights
        worst = np.array([errors[part.channels].sum() for part in parts])
        for index in sorted(np.argsort(-worst)[:IN_WORLD].tolist()):
            if worst[index] > ENOUGH:
                played = _playing(goal, parts)
                parts[index] = _in_world(goal, played, pieces[index], parts[index], weights)
    return parts


def distance(before: Motion, after: Motion, evaluator: Evaluator | None) -> float:
    """How far two motions get apart, in percent of rig size. An evaluator plays constraints."""
    rig, numbers = before.rig, np.array(list(before.numbers), int)
    by_channel = np.abs(after.values - before.values).max(1) * sensitivities(before)
    worlds = [
        finish(play(over(evaluator, motion), None, motion))
        if evaluator
        else Kinematics(rig).of(motion).world
        for motion in (before, after)
    ]
    return max(float(by_channel[numbers].max(initial=0)) / PERCENT, worst_error(rig, *worlds))


def _rows(motion: Motion, times: Array) -> slice:
    first, last = motion.rows(times[[0, -1]])
    return slice(first, last + 1)


def _playing(goal: Motion, parts: list[Part]) -> Motion:
    played = goal.playing(())
    for part in parts:
        rows = _rows(goal, part.curves.times)
        played.values[part.channels, rows] = part.curves.at(goal.times[rows])
    return played


def _frozen(piece: KeyLayout) -> Array:
    frozen = np.zeros((len(piece.times), 3, len(piece.channels)), bool)
    frozen[piece.exact, VALUE] = frozen[[0, -1], VALUE] = True
    frozen[[0, -1], ::2] = piece.aligned[[0, -1], None]
    return frozen


def _by_channel(goal: Motion, piece: KeyLayout) -> Part:
    goal = goal.during(_rows(goal, piece.times))
    values, keys = goal.values[piece.channels].astype(float), goal.rows(piece.times)
    slopes = np.gradient(values, goal.times, axis=1)[:, keys].T
    slopes[[0, -1]] = np.where(piece.aligned[[0, -1]], piece.joins, slopes[[0, -1]])
    still = np.ptp(values, axis=1) == 0
    coefficients = np.stack([slopes, values[:, keys].T, slopes], 1)
    coefficients = Basis(piece.times, goal.times).fit(
        coefficients, values, piece.aligned, _frozen(piece)
    )
    coefficients[:, ::2, still], coefficients[:, VALUE, still] = 0, values[still, 0]
    return Part(piece.channels, Curves(piece.times, coefficients))


def _in_world(source: Motion, played: Motion, piece: KeyLayout, part: Part, weights: Array) -> Part:
    rows = _rows(source, piece.times)
    source, played = source.during(rows), played.during(rows)
    own = np.ptp(source.values[piece.channels], axis=1) > 0
    moving, keys, rig = piece.channels[own], source.rows(piece.times), source.rig
    flags, frozen = np.zeros((len(moving), len(source.times)), np.uint8), _frozen(piece)[..., own].T
    flags[:, keys] = (
        CORNER * ~piece.aligned[:, own].T
        + FIXED_SLOPE * frozen[:, 0]
        + FIXED_VALUE * frozen[:, VALUE]
    )
    no_rows = np.zeros(len(source.times), bool)
    metric = Metric.of(played, moving, rig.seen).within(1, 1).adding(on_lengths(played, moving))
    goal = Goal(
        source=source,
        motion=played,
        moving=moving,
        sensitivities=weights[moving],
        kinematics=Kinematics(rig),
        metric=metric,
        whole_metric=None,
        tightness=np.ones((len(rig), 2, len(source.times)), np.uint8),
        required=no_rows,
        exact=no_rows,
        whole_body=False,
        rules=Rules(source, moving, flags, np.zeros(flags.shape), np.arange(len(no_rows))),
        regularisation=REGULARISATION_BY_COUNT,
        original=None,
    )
    draft, coefficients = FitState.through(goal, piece.times), part.curves.coefficients.copy()
    draft.coefficients[:], draft.errors[:] = coefficients[..., own], 0
    finish(draft.improve(draft.everything, EFFORT, ENOUGH))
    coefficients[..., own] = draft.coefficients
    return Part(part.channels, Curves(piece.times, coefficients))
