"""What one FBX curve plays: its kinds of keys and tangents, and how it goes on past its ends."""

from dataclasses import dataclass

import numpy as np

from ...core.steps import Array
from .frames import bezier, segments

CONSTANT, LINEAR, CUBIC = 0x2, 0x4, 0x8
NEXT = 0x100  # a constant key that takes the next one's value
TCB, USER = 0x200, 0x400  # other cubic keys are automatic
CLAMP, TIME_INDEPENDENT, NO_OVERSHOOT = 0x1000, 0x2000, 0x4000
WEIGHTED = np.array([0x1000000, 0x2000000])  # a segment's start, and its end
HALVINGS = 30


@dataclass
class Curve:
    frames: Array
    values: Array
    flags: Array
    # (K, 3): the slopes per second at both ends of the segment that follows. Automatic keys have
    # their bias here, and TCB keys their tension, continuity and bias.
    data: Array
    weights: Array  # (K, 2): the lengths of that segment's handles, as shares of it
    fps: float
    beyond: tuple[tuple[str, float], ...] = ()  # before and after: a mode, and how many repeats

    def has(self, flag: int) -> Array:
        return (self.flags & flag) != 0

    def play(self, frames: Array) -> Array:
        if len(self.frames) == 1:
            return np.full(len(frames), self.values[0])
        values, (first, last) = self._within(frames), self.frames[[0, -1]]
        for (mode, repeats), end, side in zip(self.beyond, (0, -1), (-1, 1), strict=False):
            outside = side * (frames - self.frames[end]) > 0
            distance = abs(frames[outside] - self.frames[end])
            if mode == "K":
                values[outside] += side * distance * self._slopes()[end, end] / self.fps
            elif mode in "RMA" and repeats:
                cycles = np.minimum(distance / (last - first), repeats)
                done = np.minimum(np.floor(cycles), repeats - 1)
                is_reversed = (side < 0) ^ ((mode == "M") & (done % 2 == 0))
                share = np.where(is_reversed, 1 - (cycles - done), cycles - done)
                gain = side * (self.values[-1] - self.values[0]) if mode == "A" else 0
                values[outside] = self._within(first + share * (last - first)) + gain * (done + 1)
        return values

    def _within(self, frames: Array) -> Array:
        index, share = segments(self.frames, frames)
        start, end = self.values[index], self.values[index + 1]
        has_jumped = np.where(self.has(NEXT)[index], share > 0, share == 1)
        is_step = self.has(CONSTANT)[index]
        values = start + (end - start) * np.where(is_step, has_jumped, share)
        cubic = self.has(CUBIC)[index] & ~is_step & (share > 0) & (share < 1)
        if cubic.any():
            index, start, end = index[cubic], start[cubic], end[cubic]
            weights = self.weights[index].T
            out, into = self._slopes()[index].T * weights * np.diff(self.frames)[index] / self.fps
            points = np.stack([start, start + out, end - into, end])
            values[cubic] = bezier(points, _progress(weights, share[cubic]))
        return values

    def _slopes(self) -> Array:
        """(K - 1, 2): per second, at both ends of each segment."""
        spans = np.diff(self.frames) / self.fps
        chords = np.diff(self.values) / spans
        is_cubic = self.has(CUBIC) & ~self.has(CONSTANT)
        is_tcb = is_cubic & self.has(TCB)
        is_automatic = is_cubic & ~self.has(TCB | USER)
        plain = np.append(chords, 0) * ~self.has(CONSTANT)
        right = np.where(is_cubic, self.data[:, 0], plain)
        left = np.append(0, np.where(is_cubic, self.data[:, 1] * ~is_tcb, plain)[:-1])
        biases = np.stack([-left, right]) / 100
        sides = np.where(is_automatic, self._automatic(spans, chords, biases), [left, right])
        left, right = np.where(is_tcb, self._kochanek_bartels(chords), sides)
        return np.column_stack([right[:-1], left[1:]])

    def _automatic(self, spans: Array, chords: Array, biases: Array) -> Array:
        """(2, K): the slopes on each key's left and right."""
        # An end key has one neighbour, which stands for both.
        before, after = np.append(chords[0], chords), np.append(chords, chords[-1])
        since, until = np.append(spans[0], spans), np.append(spans, spans[-1])
        biases[0, 0], biases[1, -1] = biases[1, 0], biases[0, -1]
        across = (before * since + after * until) / (since + until)
        even, leaning = (before + after) / 2, np.where(biases > 0, after, before)
        # A bias of over 500 % pushes on, even where the chords are alike.
        way = np.sign(np.where(abs(leaning - even) > 1e-5, leaning - even, biases))
        push = 40 * way * (abs(biases) - 5).clip(0) ** 2
        biased = even + abs(biases) * (leaning - even) + push
        slopes = np.where(self.has(TIME_INDEPENDENT), across, biased)

        handles = np.roll(self.weights[:, 1], 1), self.weights[:, 0]
        sign = np.sign(slopes)
        room = np.minimum(
            *(sign * c / h.clip(1e-9) for c, h in zip((before, after), handles, strict=True))
        )
        room[:, [0, -1]] = 0
        slopes = np.where(self.has(NO_OVERSHOOT), sign * abs(slopes).clip(0, room.clip(0)), slopes)
        return np.where(self.has(CLAMP) & (before * after == 0), 0, slopes)

    def _kochanek_bartels(self, chords: Array) -> Array:
        tension, continuity, bias = np.where(self.has(TCB), self.data.T, 0)
        before, after = np.append(0, chords) * (1 + bias), np.append(chords, 0) * (1 - bias)
        corner = np.stack([-continuity, continuity])
        slopes = (1 - tension) * (before * (1 + corner) + after * (1 - corner))
        slopes[:, 1:-1] /= 2
        return slopes


def _progress(weights: Array, shares: Array) -> Array:
    """Where on their way Bezier segments with (2, n) handle lengths reach these shares of time."""
    if np.allclose(weights, 1 / 3):
        return shares
    times = np.stack([np.zeros_like(shares), weights[0], 1 - weights[1], np.ones_like(shares)])
    found = np.full_like(shares, 0.5)
    for step in 0.5 ** np.arange(2, HALVINGS):
        found += step * np.sign(shares - bezier(times, found))
    return found
