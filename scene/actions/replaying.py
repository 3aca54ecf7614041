"""Keys that play a curve through another clip's moves: stretched, held, repeated and trimmed."""

import numpy as np

from ...core.edit.key_moves import Moves
from ...core.math import bezier
from ...core.model.motion import SAME_FRAME
from ...core.steps import Array
from . import keys, stamps

POINTS = ("handle_left", "co", "handle_right")
THIRDS = np.linspace(0, 1, 4)[:, None]


def replayed(table: Array, moves: Moves) -> Array:
    """The curve's keys after the moves. It is cut where they bend, so its shape stays exact."""
    shifts = moves.frames - moves.earlier
    if len(table) == 1 or (np.ptp(shifts) < SAME_FRAME and not any(moves.trimmed)):
        return _shifted(table, moves)
    frames = table["co"][:, 0].astype(float)
    # Each copy of a span gets the same cuts, or the others would seem to skip a key.
    cuts = moves.earlier[~keys.is_on(frames, moves.earlier)]
    moved = moves.moved(np.union1d(frames, cuts), ~(moves.is_jump | moves.is_hold))
    times = np.union1d(moves.frames, moved)
    shown = moves.to_earlier(times)
    rows = (frames.searchsorted(shown + SAME_FRAME) - 1).clip(0)
    is_old = np.abs(frames[rows] - shown) <= SAME_FRAME
    shown = np.where(is_old, frames[rows], shown)

    segments = (frames.searchsorted((shown[:-1] + shown[1:]) / 2) - 1).clip(0, len(table) - 2)
    points = _parts(table, segments, shown[:-1], shown[1:])
    at = _parts(table, rows.clip(max=len(table) - 2), shown, shown)[0, :, 1]
    is_stepped = table["interpolation"][rows] == keys.CONSTANT
    values = np.where(is_old | is_stepped, table["co"][rows, 1], at)

    # Holds, jumps and what lies beyond the curve's ends get flat handles.
    middles, lengths = (times[:-1] + times[1:]) / 2, points[3, :, 0] - points[0, :, 0]
    is_inside = (middles > moves.frames[0]) & (middles < moves.frames[-1])
    is_flat = (np.abs(lengths) < SAME_FRAME) | (is_inside & moves.is_jump[moves.spans_at(middles)])
    shares = (points[..., 0] - points[0, :, 0]) / np.where(is_flat, 1, lengths)
    points[..., 0] = times[:-1] + np.where(is_flat, THIRDS, shares) * np.diff(times)
    points[1, is_flat, 1], points[2, is_flat, 1] = values[:-1][is_flat], values[1:][is_flat]

    new = table[rows]
    new["co"] = np.column_stack([times, values])
    for side in ("handle_left", "handle_right"):
        new[side] += new["co"] - table["co"][rows]
        new[side + "_type"][np.isin(times, moves.frames[1:-1]) | ~is_old] = keys.FREE
    new["handle_right"][:-1], new["handle_left"][1:] = points[1], points[2]
    new["type"][~is_old & (new["type"] != keys.GENERATED)] = keys.BREAKDOWN
    _stamp(new, ~is_old, shown, table)
    return np.asarray(new)


def _shifted(table: Array, moves: Moves) -> Array:
    shifted = table.copy()
    frames = table["co"][:, 0] + (moves.frames[0] - moves.earlier[0])
    if len(table) == 1:  # it must not lengthen the action
        frames = frames.clip(*np.where(moves.trimmed, moves.frames[[0, -1]], (-np.inf, np.inf)))
    for point in POINTS:
        shifted[point][:, 0] += frames - table["co"][:, 0]
    return shifted


def _parts(table: Array, segments: Array, starts: Array, ends: Array) -> Array:
    """(4, n, 2): the control points of each segment between two times."""
    first, last = table[segments], table[segments + 1]
    out, into = first["handle_right"] - first["co"], last["handle_left"] - last["co"]
    is_straight = first["interpolation"] != keys.BEZIER
    out[is_straight] = (last["co"] - first["co"])[is_straight] / 3
    into[is_straight] = -out[is_straight]
    points = bezier.control_points(first["co"], out, into, last["co"])
    times = points[..., 0]
    start, end = (bezier.parameter_at(times, at.clip(times[0], times[3])) for at in (starts, ends))
    return bezier.part(points, start[:, None], end[:, None])


def _stamp(new: Array, is_cut: Array, shown: Array, table: Array) -> None:
    """A key at a cut gets its stamp from those around it."""
    known = stamps.decoded(np.array([table[field] for field in stamps.FIELDS]))
    if (is_stamped := ~np.isnan(known)).any():
        frames, times = table["co"][is_stamped, 0], shown[is_cut]
        cut_stamps = times + np.interp(times, frames, known[is_stamped] - frames)
        for field, values in zip(stamps.FIELDS, stamps.encoded(cut_stamps), strict=True):
            new[field][is_cut] = values
