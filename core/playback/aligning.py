"""Aligning every tangent that the error can spare."""

import numpy as np

from ..curves import LEFT, RIGHT
from ..steps import Array, Steps
from .fit import Fit
from .window import Outcome, Window

# Where the limit is passed, tangents are broken again, down to these shares of the largest effect.
RETREATS = (0.5, 0.3, 0.1, 0.0)
BULGE = 0.05  # about how far a curve moves, per frame of segment and unit of kink


def align(fit: Fit, chosen: Array, limit: float, spare: float) -> Steps[None]:
    """Align the tangents whose effect is at most the spare share of the limit, where it holds."""
    target, spans = fit.target, np.diff(fit.frames)
    levers = target.levers if target.hidden is None else np.maximum(target.levers, target.hidden)
    reaches = BULGE * np.minimum(np.append(spans, np.inf), np.append(np.inf, spans))
    for window in fit.windows(chosen):
        before, frozen = fit.knots[window.keys], fit.frozen(window)
        values = window.basis.evaluate(before)
        kinks = np.abs(before[:, LEFT] - before[:, RIGHT]) * levers * reaches[window.keys, None]
        wanted = kinks <= spare * limit * target.allowance
        for share in RETREATS:
            knots = window.basis.fit(_tied(before, wanted, frozen), values, wanted, frozen)
            outcome = window.play(knots)
            yield "Aligning handles"
            blamed = _blamed(window, outcome, limit)
            if not blamed.any():
                break
            wanted &= ~_largest(window, kinks * wanted, blamed, share)
        # What still fails goes back to how it was, and may take its neighbours along.
        while len(failing := window.local[window.worst(outcome) > limit]):
            ends = np.union1d(failing, failing + 1)
            if (knots[ends] == before[ends]).all():
                break
            knots[ends] = before[ends]
            outcome = window.play(knots)
        fit.take(window, outcome)


def _tied(knots: Array, wanted: Array, frozen: Array) -> Array:
    """The knots with the wanted tangents aligned, by turning whichever handles are free."""
    left, right = knots[:, LEFT], knots[:, RIGHT]
    slope = np.where(frozen[:, LEFT], left, np.where(frozen[:, RIGHT], right, (left + right) / 2))
    tied = knots.copy()
    np.copyto(tied[:, ::2], slope[:, None], where=wanted[:, None])
    return tied


def _blamed(window: Window, outcome: Outcome, limit: float) -> Array:
    """(segments, moving): the channels above a point that is over the limit."""
    target = window.target
    over = np.logical_or.reduceat(outcome.errors.max(1) > limit, window.starts, 1)
    blamed = target.motion.rig.subtree[target.motion.joints[target.moving]] @ over > 0
    if window.hidden is not None:
        drifted = np.abs(outcome.drift * window.hidden) > limit
        blamed |= np.logical_or.reduceat(drifted, window.starts, 1)
    return np.asarray(blamed.T)


def _largest(window: Window, kinks: Array, blamed: Array, share: float) -> Array:
    """(keys, moving): at both ends of each segment, the blamed tangents that were turned most."""
    ends = np.stack([window.local, window.local + 1])
    suspects = kinks[ends] * blamed
    guilty = suspects > share * suspects.max((0, 2))[:, None]
    found = np.zeros(kinks.shape, bool)
    for keys, channels in zip(ends, guilty, strict=True):
        found[keys] |= channels
    return found
