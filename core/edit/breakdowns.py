"""A limb's curves, refitted to a correction with as few more keys as that takes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..math.basis import Basis
from ..math.curves import VALUE, Curves, align, segments_at
from ..steps import Array

Misfit = Callable[[Array], Array]  # from (C, T) values to (T,) shares of the limit
APART = 3  # keys that are tried for removal at once leave each other alone at this distance


@dataclass(frozen=True)
class Keyed:
    """The K keys that C channels have around a correction."""

    times: Array  # (K,)
    coefficients: Array  # (K, 3, C)
    aligned: Array  # (K, C)
    joins: Array  # (K,), the curves go on unchanged from here


def with_breakdowns(keyed: Keyed, times: Array, values: Array, misfit: Misfit) -> Curves:
    """Curves on the given keys and some of the times, within the limit of (C, T) values."""

    def fitted(frames: Array) -> tuple[Curves, Array]:
        start = np.array([np.interp(frames, times, each) for each in values])
        coefficients, old = (
            Curves.through(frames, start).coefficients,
            np.searchsorted(frames, keyed.times),
        )
        aligned, frozen = (
            np.ones(coefficients[:, VALUE].shape, bool),
            np.zeros(coefficients.shape, bool),
        )
        aligned[old] = keyed.aligned
        coefficients[old[keyed.joins]] = keyed.coefficients[keyed.joins]
        frozen[old[keyed.joins]] = aligned[old[keyed.joins], None]
        frozen[old[keyed.joins], VALUE] = True
        align(coefficients, aligned)
        basis = Basis(frames, times)
        coefficients = basis.fit(coefficients, values, aligned, frozen)
        return Curves(frames, coefficients), misfit(basis.evaluate(coefficients).astype(np.float32))

    curves, errors = fitted(keyed.times)
    while len(cuts := _cuts(curves.times, times, errors)):
        curves, errors = fitted(np.union1d(curves.times, cuts))

    # A key that was added early may be needless beside later ones.
    added, limits = np.setdiff1d(curves.times, keyed.times), np.maximum(errors, 1)
    for turn in range(min(APART, len(added))):
        tried = added[turn::APART]
        while len(tried):
            trial, errors = fitted(np.setdiff1d(curves.times, tried))
            if not len(failed := times[errors > limits]):
                curves = trial
                break
            tried = np.delete(tried, np.searchsorted((tried[1:] + tried[:-1]) / 2, failed))
    return curves


def _cuts(frames: Array, times: Array, errors: Array) -> Array:
    """A new key near the worst error of each segment that is over the limit."""
    segments = segments_at(frames, times)
    worst = np.zeros(len(frames) - 1)
    np.maximum.at(worst, segments, errors)
    # A key's own error may be mended from either side.
    on_key = np.isin(times, frames)
    np.maximum.at(worst, (segments[on_key] - 1).clip(0), errors[on_key])
    shares = (times - frames[segments]) / np.diff(frames)[segments]
    merit = (errors + 1) * np.sqrt(np.abs(shares * (1 - shares)))
    room = np.flatnonzero(~on_key & (worst[segments] > 1))
    room = room[np.lexsort((-merit[room], times[room] % 1 != 0, segments[room]))]
    return times[room[np.unique(segments[room], return_index=True)[1]]]
