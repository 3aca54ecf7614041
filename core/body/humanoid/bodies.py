"""Chooses the pair of arms and the pair of legs that make the likeliest body together."""

from itertools import product

import numpy as np

from ...math.rotations import norm
from .figure import StickFigure, unit
from .limbs import CHOSEN, POOREST, LimbPair, are_apart


def best_body(
    figure: StickFigure, arms: list[LimbPair], legs: list[LimbPair]
) -> tuple[LimbPair, LimbPair] | None:
    """The arms and legs that fit together best, if any do."""
    best, best_score = None, 4 * POOREST
    for arm_pair, leg_pair in product(arms, legs):
        score = arm_pair.score + leg_pair.score
        if score <= best_score:
            continue
        arm_runs, leg_runs = np.array(arm_pair.runs), np.array(leg_pair.runs)
        if not are_apart(figure, arm_runs[:, None], leg_runs[None]).all():
            continue
        if _has_fingers_for_limbs(figure, arm_pair, leg_pair) and score < CHOSEN:
            continue
        score -= _misfit(figure, arm_pair, leg_pair)
        if score > best_score:
            best, best_score = (arm_pair, leg_pair), score
    return best


def _misfit(figure: StickFigure, arms: LimbPair, legs: LimbPair) -> float:
    """Legs are nearer to the root than arms, and not much shorter. A neck follows the arms."""
    shoulder, hip = arms.runs[0][0], legs.runs[0][0]
    is_upside_down = figure.depth[shoulder] < figure.depth[hip] and legs.fork > 0
    shoulders = [run[0] for run in arms.runs]
    has_neck = any(not figure.subtree[j, shoulders].any() for j in figure.children(arms.fork))
    proportion = np.log(arms.length / legs.length / 0.75) / 0.25
    cost = 8 * is_upside_down + 4 * (arms.fork == legs.fork) + 3 * (not has_neck)
    # Wings start behind the back, and arms beside the spine.
    pelvis = figure.heads[[run[0] for run in legs.runs]].mean(0)
    spine = unit(figure.heads[arms.fork] - pelvis)
    off_spine = norm(np.cross(figure.heads[shoulders].mean(0) - pelvis, spine), -1).mean()
    cost += np.clip(30 * (off_spine / arms.length - 0.07), 0, 5) * (arms.fork != legs.fork)
    return float(cost + min(proportion**2 / 2, 4))


def _has_fingers_for_limbs(figure: StickFigure, arms: LimbPair, legs: LimbPair) -> bool:
    """Whether a pair is too small for the rest of the body, even in a cartoon."""
    small, large = sorted((arms, legs), key=lambda pair: pair.length)
    narrow, wide = (figure.distance(pair.runs[0][0], pair.runs[1][0]) for pair in (small, large))
    root = figure.fork(arms.fork, legs.fork)
    back = figure.depth[arms.fork] + figure.depth[legs.fork] - 2 * figure.depth[root]
    is_tiny = small.length < large.length / 2.5 and narrow < wide / 3
    return bool(is_tiny or large.length < back / 5)
