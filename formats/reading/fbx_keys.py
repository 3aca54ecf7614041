"""Evaluates one FBX curve: constant, linear and cubic keys, and extrapolation past its ends.

Cubic segments are Bezier curves. Their slopes are stored, automatic or Kochanek-Bartels (TCB).
"""

from dataclasses import dataclass

import numpy as np

from ...core.math import bezier
from ...core.steps import Array
from .frames import segments

CONSTANT, LINEAR, CUBIC = 0x2, 0x4, 0x8
NEXT = 0x100  # a constant key that takes the next one's value
TCB, USER = 0x200, 0x400  # other cubic keys are automatic
CLAMP, TIME_INDEPENDENT, NO_OVERSHOOT = 0x1000, 0x2000, 0x4000
WEIGHTED = np.array([0x1000000, 0x2000000])  # the handle at a segment's start, and at its end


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
    # Before the first key and after the last: a mode, and the number of repeats. The modes are
    # C (constant), K (keep the slope), R (repeat), M (mirror) and A (repeat with an offset).
    extrapolation: tuple[tuple[str, float], ...] = ()

    def has(self, flag: int) -> Array:
        return (self.flags & flag) != 0

    def play(self, frames: Array) -> Array:
        if len(self.frames) == 1:
            return np.full(len(frames), self.values[0])
        values, (first, last) = self._interpolated(frames), self.frames[[0, -1]]
        for (mode, repeats), end, side in zip(self.extrapolation, (0, -1), (-1, 1), strict=False):
            outside = side * (frames - self.frames[end]) > 0
            distance = abs(frames[outside] - self.frames[end])
            if mode == "K":
                # `[end, end]` is the first segment's start, or the last segment's end.
                values[outside] += side * distance * self._slopes()[end, end] / self.fps
            elif mode in "RMA" and repeats:
                cycles = np.minimum(distance / (last - first), repeats)
                whole_cycles = np.minimum(np.floor(cycles), repeats - 1)
                is_reversed = (side < 0) ^ ((mode == "M") & (whole_cycles % 2 == 0))
                share = np.where(is_reversed, 1 - (cycles - whole_cycles), cycles - whole_cycles)
                offset = side * (self.values[-1] - self.values[0]) if mode == "A" else 0
                values[outside] = self._interpolated(first + share * (last - first)) + offset * (
                    whole_cycles + 1
                )
        return values

    def _interpolated(self, frames: Array) -> Array:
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
            times = np.stack(np.broadcast_arrays(0.0, weights[0], 1 - weights[1], 1.0))
            values[cubic] = bezier.evaluate(points, bezier.parameter_at(times, share[cubic]))
        return values

    def _slopes(self) -> Array:
        """(K - 1, 2): per second, at both ends of each segment."""
        spans = np.diff(self.frames) / self.fps
        chords = np.diff(self.values) / spans
        is_cubic = self.has(CUBIC) & ~self.has(CONSTANT)
        is_tcb = is_cubic & self.has(TCB)
        is_automatic = is_cubic & ~self.has(TCB | USER)
        uncurved_slopes = np.append(chords, 0) * ~self.has(CONSTANT)
        # A key's left slope is stored on the key before it, unless that is a TCB key.
        right = np.where(is_cubic, self.data[:, 0], uncurved_slopes)
        left = np.append(0, np.where(is_cubic, self.data[:, 1] * ~is_tcb, uncurved_slopes)[:-1])
        # An automatic key stores its biases, in percent, in place of these slopes.
        biases = np.stack([-left, right]) / 100
        sides = np.where(is_automatic, self._automatic(spans, chords, biases), [left, right])
        left, right = np.where(is_tcb, self._kochanek_bartels(chords), sides)
        return np.column_stack([right[:-1], left[1:]])

    def _automatic(self, spans: Array, chords: Array, biases: Array) -> Array:
        """(2, K): the automatic slopes on each key's left and right."""
        # An end key has only one neighbour, so its chord is used on both sides.
        before, after = np.append(chords[0], chords), np.append(chords, chords[-1])
        span_before, span_after = np.append(spans[0], spans), np.append(spans, spans[-1])
        biases[0, 0], biases[1, -1] = biases[1, 0], biases[0, -1]
        across = (before * span_before + after * span_after) / (span_before + span_after)
        mean_chord, favoured_chord = (before + after) / 2, np.where(biases > 0, after, before)
        # A bias of over 500 % adds a quadratic term, even where both chords are equal.
        direction = np.sign(
            np.where(abs(favoured_chord - mean_chord) > 1e-5, favoured_chord - mean_chord, biases)
        )
        push = 40 * direction * (abs(biases) - 5).clip(0) ** 2
        biased = mean_chord + abs(biases) * (favoured_chord - mean_chord) + push
        slopes = np.where(self.has(TIME_INDEPENDENT), across, biased)

        # Without overshoot, a handle may not pass the neighbouring key's value.
        handles = np.roll(self.weights[:, 1], 1), self.weights[:, 0]
        sign = np.sign(slopes)
        steepest = np.minimum(
            *(sign * c / h.clip(1e-9) for c, h in zip((before, after), handles, strict=True))
        )
        steepest[:, [0, -1]] = 0
        slopes = np.where(
            self.has(NO_OVERSHOOT), sign * abs(slopes).clip(0, steepest.clip(0)), slopes
        )
        return np.where(self.has(CLAMP) & (before * after == 0), 0, slopes)

    def _kochanek_bartels(self, chords: Array) -> Array:
        """(2, K): the TCB slopes on each key's left and right."""
        tension, continuity, bias = np.where(self.has(TCB), self.data.T, 0)
        before, after = np.append(0, chords) * (1 + bias), np.append(chords, 0) * (1 - bias)
        corner = np.stack([-continuity, continuity])
        slopes = (1 - tension) * (before * (1 + corner) + after * (1 - corner))
        slopes[:, 1:-1] /= 2
        return slopes
