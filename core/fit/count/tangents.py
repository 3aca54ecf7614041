"""Aligning every tangent that the error can spare."""

import numpy as np

from ...math.curves import LEFT, RIGHT
from ...steps import Array, Steps
from ..problem import Trial
from ..rules import CORNER
from .state import FitState
from .window import Window

# Where the limit is passed, tangents are broken again, down to these shares of the largest effect.
RETREATS = (0.5, 0.3, 0.1, 0.0)
BULGE = 0.05  # about how far a curve moves, per frame of segment and unit of kink


def align_tangents(fit: FitState, chosen: Array, limit: float, share: float) -> Steps[None]:
    """Align the tangents whose effect is at most a share of the limit, where the limit holds."""
    spans = np.diff(fit.frames)
    reaches = BULGE * np.minimum(np.append(spans, np.inf), np.append(np.inf, spans))
    for window in fit.windows(chosen):
        before, frozen = fit.coefficients[window.keys], fit.frozen(window)
        values = window.basis.evaluate(before)
        # An impact on a peak stays a corner, or else becomes flat like any other peak.
        rules, rows = fit.goal.rules, fit.keys[window.keys]
        flat = (rules.slopes(rows) == 0) & ~frozen[:, ::2].any(1)
        left, right = before[:, LEFT], before[:, RIGHT]
        kinks = np.where(flat, np.abs(left) + np.abs(right), np.abs(left - right))
        kinks *= fit.goal.sensitivities * reaches[window.keys, None]
        smooth = ~rules.has(CORNER, rows)
        wanted = smooth | (kinks <= share * limit)
        for retreat in RETREATS:
            coefficients, held = _tied(before, wanted, frozen), frozen.copy()
            np.copyto(coefficients[:, ::2], 0, where=(flat & wanted)[:, None])
            held[:, ::2] |= (flat & wanted)[:, None]
            coefficients = window.basis.fit(coefficients, values, wanted, held)
            trial = window.play(coefficients)
            yield "Aligning handles"
            blamed = _blamed(window, trial, limit)
            if not blamed.any():
                break
            wanted &= smooth | ~_largest(window, kinks * wanted, blamed, retreat)
        # What still fails goes back to how it was, and may take its neighbours along.
        while len(failing := window.local[window.worst(trial) > limit]):
            ends = np.union1d(failing, failing + 1)
            if (coefficients[ends] == before[ends]).all():
                break
            coefficients[ends] = before[ends]
            trial = window.play(coefficients)
        fit.take(window, trial)


def _blamed(window: Window, trial: Trial, limit: float) -> Array:
    """(segments, moving): the channels that move something that is over the limit."""
    if trial.row_errors.max() <= limit:
        return np.zeros((len(window.segments), len(trial.drift)), bool)
    over = window.by_measure((trial.errors > limit).astype(np.float32))
    return np.logical_or.reduceat(
        window.residual_map.diagonal(trial.cache, over) > 0, window.starts, 1
    ).T


def _tied(coefficients: Array, wanted: Array, frozen: Array) -> Array:
    """The coefficients with the wanted tangents aligned, by turning whichever handles are free."""
    left, right = coefficients[:, LEFT], coefficients[:, RIGHT]
    slope = np.where(frozen[:, LEFT], left, np.where(frozen[:, RIGHT], right, (left + right) / 2))
    tied = coefficients.copy()
    np.copyto(tied[:, ::2], slope[:, None], where=wanted[:, None])
    return tied


def _largest(window: Window, kinks: Array, blamed: Array, share: float) -> Array:
    """(keys, moving): at both ends of each segment, the blamed tangents that were turned most."""
    ends = np.stack([window.local, window.local + 1])
    suspects = kinks[ends] * blamed
    guilty = suspects > share * suspects.max((0, 2))[:, None]
    largest = np.zeros(kinks.shape, bool)
    for keys, channels in zip(ends, guilty, strict=True):
        largest[keys] |= channels
    return largest
