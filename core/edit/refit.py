"""The pose tools' fit: new values and tangents for a few keys whose frames are given.

Each channel gets its own least-squares fit, and the layouts that are furthest off are then
improved in world space. A motion and key layouts go in, and curves come out.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..fit.count.state import FitState, Schedule
from ..fit.goal import Goal
from ..fit.recordings import worst_error
from ..fit.rules import Rules
from ..math.basis import Basis
from ..math.curves import VALUE, Curves, Part
from ..model.evaluator import Evaluator, over, play
from ..model.kinematics import Kinematics
from ..model.metric import Metric, on_lengths
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.sensitivity import sensitivities
from ..steps import Array, finish

SCHEDULE: Schedule = ((0.6, 4), (0.8, 4))
IN_WORLD = 2  # this many layouts are fitted in world space
ENOUGH = 0.3  # percent of rig size


@dataclass(frozen=True)
class KeyLayout:
    """New keys for channels that share them. The first and the last join the rest of the curves."""

    channels: Array  # (C,)
    times: Array  # (K,), all among the motion's
    exact: Array  # (K,), holds the goal's pose
    aligned: Array  # (K, C)
    joins: Array  # (2, C), the slopes at both ends, which stay where those are aligned


def refit(goal: Motion, layouts: list[KeyLayout], in_world: bool = True) -> list[Part]:
    """Curves on the pieces' keys that play like the goal."""
    parts = [_by_channel(goal, layout) for layout in layouts]
    if in_world and goal.rig.predicted.all() and parts:
        weights = sensitivities(goal) / PERCENT
        errors = np.abs(_playing(goal, parts).values - goal.values).max(1) * weights
        worst = np.array([errors[part.channels].sum() for part in parts])
        for index in sorted(np.argsort(-worst)[:IN_WORLD].tolist()):
            if worst[index] > ENOUGH:
                played = _playing(goal, parts)
                parts[index] = _in_world(goal, played, layouts[index], parts[index], weights)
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


def _frozen(layout: KeyLayout) -> Array:
    frozen = np.zeros((len(layout.times), 3, len(layout.channels)), bool)
    frozen[layout.exact, VALUE] = frozen[[0, -1], VALUE] = True
    frozen[[0, -1], ::2] = layout.aligned[[0, -1], None]
    return frozen


def _by_channel(goal: Motion, layout: KeyLayout) -> Part:
    goal = goal.during(_rows(goal, layout.times))
    values, keys = goal.values[layout.channels].astype(float), goal.rows(layout.times)
    slopes = np.gradient(values, goal.times, axis=1)[:, keys].T
    slopes[[0, -1]] = np.where(layout.aligned[[0, -1]], layout.joins, slopes[[0, -1]])
    still = np.ptp(values, axis=1) == 0
    coefficients = np.stack([slopes, values[:, keys].T, slopes], 1)
    coefficients = Basis(layout.times, goal.times).fit(
        coefficients, values, layout.aligned, _frozen(layout)
    )
    coefficients[:, ::2, still], coefficients[:, VALUE, still] = 0, values[still, 0]
    return Part(layout.channels, Curves(layout.times, coefficients))


def _in_world(
    source: Motion, played: Motion, layout: KeyLayout, part: Part, weights: Array
) -> Part:
    rows = _rows(source, layout.times)
    source, played = source.during(rows), played.during(rows)
    moves = np.ptp(source.values[layout.channels], axis=1) > 0
    moving, keys = layout.channels[moves], source.rows(layout.times)
    rules = Rules.on_keys(
        source, moving, keys, layout.aligned[:, moves], _frozen(layout)[..., moves]
    )
    metric = Metric.of(played, moving, source.rig.seen).within(1, 1)
    metric = metric.adding(on_lengths(played, moving))
    goal = Goal.of(rules, metric, weights[moving])
    state = FitState.through(replace(goal, motion=played), layout.times)
    coefficients = part.curves.coefficients.copy()
    state.coefficients[:], state.errors[:] = coefficients[..., moves], 0
    finish(state.improve(state.everything, SCHEDULE, ENOUGH))
    coefficients[..., moves] = state.coefficients
    return Part(part.channels, Curves(layout.times, coefficients))
