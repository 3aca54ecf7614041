"""Tells left from right by chirality: toes point forwards, and knees bend the other way.

Each vote is a triple product within the body, so the axes and the pose make no difference.
"""

import numpy as np

from ...steps import Array
from .figure import StickFigure, cosine, unit
from .limbs import Run, toe_tip

CLEAR_BEND = 0.15  # the sine of an angle that is no accident
TOES, KNEES, NAMES, TAILS, ELBOWS, HABIT = 1.5, 1.0, 0.9, 0.4, 0.3, 0.05  # the votes' weights


def left_first(
    figure: StickFigure, arms: tuple[Run, Run], legs: tuple[Run, Run]
) -> tuple[tuple[Run, Run], tuple[Run, Run]]:
    shoulders, hips = across(figure, arms), across(figure, legs)
    # In a rest pose that is not natural, only the names say which arm goes with which leg.
    if cosine(shoulders, hips) + 2 * _named(figure, arms) * _named(figure, legs) < 0:
        arms, shoulders = (arms[1], arms[0]), -shoulders
    vote = np.mean([leg_vote(figure, leg, hips) for leg in legs])
    vote += NAMES * np.sign(_named(figure, arms) + _named(figure, legs))
    vote += np.mean([_elbow_vote(figure, arm, legs[0], shoulders) for arm in arms])
    vote += HABIT * unit(hips)[:, 0].mean()  # most characters face -Y
    return (arms, legs) if vote >= 0 else ((arms[1], arms[0]), (legs[1], legs[0]))


def across(figure: StickFigure, runs: tuple[Run, Run]) -> Array:
    """(T, 3): from the second limb to the first."""
    first, second = figure.heads[np.array(runs)]
    return np.asarray(first[0] - second[0] + (first[1] - second[1]) / 100)


def leg_vote(figure: StickFigure, leg: Run, sideways: Array) -> float:
    """Positive if `sideways` points to the left."""
    thigh, shin = np.diff(figure.heads[list(leg)], axis=0)
    foot = toe_tip(figure, leg[2]) - figure.heads[leg[2]]
    foot_weight = TOES if figure.reach[leg[2]] > 0 else TAILS
    return KNEES * _turn(thigh, shin, sideways) + foot_weight * _turn(foot, shin, sideways)


def _elbow_vote(figure: StickFigure, arm: Run, leg: Run, sideways: Array) -> float:
    """An elbow lies behind the line from the shoulder to the wrist."""
    upper, lower = unit(np.diff(figure.heads[list(arm)], axis=0))
    forwards = unit(np.cross(sideways, figure.heads[arm[0]] - figure.heads[leg[0]]))
    return ELBOWS * float(np.tanh(((lower - upper) * forwards).sum(-1) / CLEAR_BEND).mean())


def _turn(first: Array, second: Array, axis: Array) -> float:
    sines = (np.cross(unit(first), unit(second)) * unit(axis)).sum(-1)
    return float(np.tanh(sines / CLEAR_BEND).mean())


def _named(figure: StickFigure, runs: tuple[Run, Run]) -> int:
    """1 if the names put the left limb first, -1 if the right one, and 0 if they do not say."""
    first, second = figure.sides[np.array(runs)].sum(1)
    return int(np.sign(first - second))
