"""The source's steps and cuts, found again in a file's own channels."""

from dataclasses import replace

import numpy as np

from ...core.math.curves import Curves
from ...core.model.motion import SAME_FRAME, Motion
from ...core.steps import Array


def jumps(motion: Motion, tracks: Array, holds: Array, noise: Array) -> tuple[Array, Array]:
    """(C, T): the samples that a channel reaches by a step, and (C,): its track only ever steps."""
    moves = np.abs(np.diff(motion.values, prepend=motion.values[:, :1])) > noise[:, None]
    found, ends = np.zeros(moves.shape, bool), np.zeros(len(motion.times), bool)
    for start, end in motion.rows(holds - SAME_FRAME).clip(max=len(ends) - 1).tolist():
        held = np.ptp(motion.values[:, start : max(end, start + 1)], axis=1) <= noise
        held &= ~(motion.is_rotation & np.isin(tracks, tracks[~held]))
        # Over a single frame, a hold cannot be told from any other motion.
        found[:, end] |= held & moves[:, end] & (end - start > 1)
        ends[end] = True
    drifts = np.ptp(np.cumsum(np.diff(motion.values) * ~ends[1:], 1), 1) if len(holds) else np.inf
    glides = (moves & ~ends).any(1) | (drifts > noise)
    only = np.isin(tracks, tracks[moves.any(1)]) & ~np.isin(tracks, tracks[glides])
    found[only] = moves[only]
    return found, only


def as_steps(motion: Motion, tracks: Array, found: Array, only: Array) -> Motion:
    """With the tracks that only step marked, so that they keep their keys and need no fit."""
    values, steps = motion.values.copy(), dict[int, Array]()
    for track in np.unique(tracks[only]):
        own = np.flatnonzero(tracks == track)
        is_key = np.any(found[own], 0)
        is_key[[0, -1]] = True
        values[own] = values[own][:, is_key][:, np.cumsum(is_key) - 1]
        frames = motion.times[is_key]
        steps |= dict.fromkeys(own.tolist(), np.column_stack([frames[:-1], frames[1:]]))
    return replace(motion, values=values, steps=steps)


def with_cuts(curves: Curves, times: Array, found: Array) -> Curves:
    """Constant from the last sample before each of the channels' (C, T) jumps."""
    rows = np.searchsorted(times, curves.times)
    cuts = found[:, rows[1:]].T & (np.diff(rows) == 1)[:, None]
    if curves.constant is not None or not cuts.any():
        return curves
    return replace(curves, constant=np.pad(cuts, ((0, 1), (0, 0))))
