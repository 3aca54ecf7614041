"""What moving, copying and deleting stamped keys has done to time.

Keys are matched to earlier ones by their stamps. Each span between two keys then shows a span of
the earlier time, or holds one moment of it, or jumps from one moment to another.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..math.moved_keys import map_through
from ..model.motion import SAME_FRAME
from ..steps import Array

FRAME, STAMP = 0, 1  # the first two columns of a table of keys
FRAME_AND_STAMP = slice(2)


@dataclass(frozen=True)
class Moves:
    """For K keys. Beyond the first and the last, time is only shifted."""

    frames: Array  # (K,) ascending
    earlier: Array  # (K,) the earlier frame that each key shows
    rows: Array  # (K,) the earlier key that each is, or -1 if it is a new one
    is_jump: Array  # (K - 1,) the span joins two moments that did not follow each other
    trimmed: tuple[bool, bool]  # whether the start is gone, and the end

    @property
    def is_hold(self) -> Array:
        return np.diff(self.earlier) == 0

    def at_bends(self) -> "Moves":
        """The same moves, by the outer keys and those at which the speed changes."""
        lengths = np.diff(self.frames)
        speeds = np.diff(self.earlier) / lengths
        bends = np.abs(np.diff(speeds)) * np.minimum(lengths[:-1], lengths[1:]) > SAME_FRAME
        stays = np.ones(len(self.frames), bool)
        stays[1:-1] = bends | self.is_jump[:-1] | self.is_jump[1:]
        frames, earlier, rows = (part[stays] for part in (self.frames, self.earlier, self.rows))
        return Moves(frames, earlier, rows, self.is_jump[stays[:-1]], self.trimmed)

    def spans_at(self, times: Array) -> Array:
        return (self.frames.searchsorted(times, "right") - 1).clip(0, max(len(self.frames) - 2, 0))

    def to_earlier(self, times: Array) -> Array:
        inside = times.clip(self.frames[0], self.frames[-1])
        return np.asarray(np.interp(times, self.frames, self.earlier) + (times - inside))

    def moved(self, times: Array, spans: Array) -> Array:
        """Where these earlier times now play: in the chosen `spans`, and beyond untrimmed ends."""
        low, high = np.sort([self.earlier[:-1][spans], self.earlier[1:][spans]], 0)
        first = times.searchsorted(low + SAME_FRAME)
        counts = (times.searchsorted(high - SAME_FRAME) - first).clip(0)
        span = np.flatnonzero(spans).repeat(counts)
        rows = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        stretch = np.diff(self.frames)[span] / np.diff(self.earlier)[span]
        inside = self.frames[span] + (times[rows] - self.earlier[span]) * stretch
        shifts = self.frames - self.earlier
        head = [] if self.trimmed[0] else times[times < self.earlier[0] - SAME_FRAME] + shifts[0]
        tail = [] if self.trimmed[1] else times[times > self.earlier[-1] + SAME_FRAME] + shifts[-1]
        return np.concatenate([head, inside, tail])


def between(before: Array, now: Array) -> Moves:
    """Match two tables of keys, each with at least one row and ascending frames."""
    before, now = before[:, FRAME_AND_STAMP].astype(float), now[:, FRAME_AND_STAMP].astype(float)
    rows = _matched(before, now)
    earlier = before[rows, FRAME]
    for key in np.flatnonzero(rows < 0):
        earlier[key] = _frame_of(now[key, STAMP], before, earlier[key - 1] if key else -np.inf)
    is_jump = map_through(now.T).is_bridge((now[:-1, FRAME] + now[1:, FRAME]) / 2)
    # A jump that the earlier keys had already is a span like any other.
    is_jump &= ((np.diff(rows) != 1) | (rows[:-1] < 0)) & (np.diff(earlier) != 0)
    trimmed = earlier[0] > before[0, FRAME], earlier[-1] < before[-1, FRAME]
    return Moves(now[:, FRAME], earlier, rows, is_jump, trimmed)


def is_same_timing(before: Array, now: Array) -> bool:
    """Whether both tables show the same source frames at all times, whatever keys they have."""
    ends = [0, -1], FRAME_AND_STAMP
    if np.abs(before[ends] - now[ends]).max() > SAME_FRAME:
        return False
    frames = np.append(before[:, FRAME], now[:, FRAME])
    old, new = (np.interp(frames, table[:, FRAME], table[:, STAMP]) for table in (before, now))
    return bool(np.abs(old - new).max() <= SAME_FRAME)


def _matched(before: Array, now: Array) -> Array:
    """Of several earlier keys with one stamp, a key is the next in order, or the unmoved one."""
    by_stamp = defaultdict(list)
    for row, stamp in enumerate(before[:, STAMP].tolist()):
        by_stamp[stamp].append(row)
    rows, last = [], -1
    for frame, stamp in now.tolist():
        candidates = by_stamp.get(stamp, [-1])
        if len(candidates) > 1 and now[:, STAMP].tolist().count(stamp) < len(candidates):
            candidates = [row for row in candidates if before[row, FRAME] == frame] or candidates
        repeated = last if last in candidates else candidates[0]
        rows.append(next((row for row in candidates if row > last), repeated))
        last = rows[-1] if rows[-1] >= 0 else last
    return np.array(rows)


def _frame_of(stamp: float, before: Array, after: float) -> float:
    """The earlier frame that showed this source frame, preferably one later than `after`."""
    frames, stamps = before.T
    spans = np.flatnonzero((stamps[:-1] < stamp) & (stamp < stamps[1:]))
    if not len(spans):
        nearest = np.abs(stamps - stamp).argmin()
        return float(frames[nearest] + stamp - stamps[nearest])
    span = next((span for span in spans if frames[span + 1] > after), spans[0])
    return float(np.interp(stamp, stamps[span : span + 2], frames[span : span + 2]))
