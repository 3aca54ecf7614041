"""Finding the source's holds again in a file's channels, so that they are not interpolated.

A hold is a constant key: the value stays, and then jumps. A track that only holds and jumps is
stepped. A cut is a jump in a track that also moves smoothly.
"""

from dataclasses import replace

import numpy as np

from ...core.math.curves import Curves
from ...core.model.motion import SAME_FRAME, Motion
from ...core.steps import Array


def jumps(motion: Motion, tracks: Array, holds: Array, noise: Array) -> tuple[Array, Array]:
    """(C, T): where each channel jumps to a sample. (C,): whether its track is stepped.

    `holds` is (n, 2): the frames on which the source's holds start and end.
    """
    moves = np.abs(np.diff(motion.values, prepend=motion.values[:, :1])) > noise[:, None]
    is_jump, is_hold_end = np.zeros(moves.shape, bool), np.zeros(len(motion.times), bool)
    for start, end in motion.rows(holds - SAME_FRAME).clip(max=len(is_hold_end) - 1).tolist():
        held = np.ptp(motion.values[:, start : max(end, start + 1)], axis=1) <= noise
        held &= ~(motion.is_rotation & np.isin(tracks, tracks[~held]))
        # Over a single frame, a hold cannot be told from any other motion.
        is_jump[:, end] |= held & moves[:, end] & (end - start > 1)
        is_hold_end[end] = True
    drifts = (
        np.ptp(np.cumsum(np.diff(motion.values) * ~is_hold_end[1:], 1), 1) if len(holds) else np.inf
    )
    is_smooth = (moves & ~is_hold_end).any(1) | (drifts > noise)
    stepped = np.isin(tracks, tracks[moves.any(1)]) & ~np.isin(tracks, tracks[is_smooth])
    is_jump[stepped] = moves[stepped]
    return is_jump, stepped


def with_holds(motion: Motion, tracks: Array, is_jump: Array, stepped: Array) -> Motion:
    """The motion with its stepped tracks marked, so that they keep their keys and need no fit."""
    values, holds = motion.values.copy(), dict[int, Array]()
    for track in np.unique(tracks[stepped]):
        channels = np.flatnonzero(tracks == track)
        is_key = np.any(is_jump[channels], 0)
        is_key[[0, -1]] = True
        values[channels] = values[channels][:, is_key][:, np.cumsum(is_key) - 1]
        frames = motion.times[is_key]
        holds |= dict.fromkeys(channels.tolist(), np.column_stack([frames[:-1], frames[1:]]))
    return replace(motion, values=values, holds=holds)


def with_cuts(curves: Curves, times: Array, is_jump: Array) -> Curves:
    """Constant from the last sample before each of the channels' (C, T) jumps."""
    rows = np.searchsorted(times, curves.times)
    cuts = is_jump[:, rows[1:]].T & (np.diff(rows) == 1)[:, None]
    if curves.constant is not None or not cuts.any():
        return curves
    return replace(curves, constant=np.pad(cuts, ((0, 1), (0, 0))))
