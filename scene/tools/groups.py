"""Curves that have their keys on the same frames within a range, changed together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...core.edit.refit import KeyLayout
from ...core.math.curves import Curves
from ...core.math.time_map import TimeMap
from ...core.math.warp import stretch
from ...core.steps import Array
from ..actions import keys, splicing
from . import ranges

NEAR = 0.02  # frames: Blender merges keys that are half this far apart
STEP = 0.25  # frames, over which slopes are measured
Spans = Iterable[tuple[int, bpy.types.FCurve, slice]]  # each with its row in the motion


@dataclass(frozen=True)
class Group:
    rows: Array  # (C,)
    curves: list[bpy.types.FCurve]
    starts: list[int]  # the index of each curve's first key here
    old: Array  # (C, K), the keys as they were read

    @property
    def frames(self) -> Array:
        return np.asarray(self.old["co"][0, :, 0], float)

    @property
    def interpolations(self) -> set[int]:
        return set(self.old["interpolation"][0, :-1].tolist())

    @property
    def is_main(self) -> Array:
        """(K,)"""
        return np.asarray((self.old["type"] != keys.BREAKDOWN).any(0))

    def has(self, frame: float) -> bool:
        return bool((np.abs(self.frames - frame) < NEAR).any())

    def between(self, start: float, end: float) -> "Group":
        """Only the keys that shape the curves from one frame to another."""
        first, last = np.searchsorted(self.frames, [start + NEAR, end - NEAR]).tolist()
        first = max(first - 1, 0)
        starts = [each + first for each in self.starts]
        return Group(self.rows, self.curves, starts, self.old[:, first : last + 1])

    def cut(self, frame: float, kind: int) -> "Group":
        """The same curves with a key on the frame too, not written yet."""
        if self.has(frame):
            return self
        frames = self.frames
        is_inside = frames[0] < frame < frames[-1]
        if (
            is_inside
            and self.old["interpolation"][0, frames.searchsorted(frame) - 1] == keys.BEZIER
        ):
            new = splicing.split_bezier(self.old, frame)
        else:
            wanted, samples = np.array([frame]), ranges.frames_of(frames[0], frames[-1])
            pairs = zip(self.curves, self.old.copy(), strict=True)
            new = np.array([splicing.with_keys_at(c, wanted, samples, old) for c, old in pairs])
        new["type"][np.abs(new["co"][..., 0] - frame) < NEAR] = kind
        return replace(self, old=new)

    def with_frames(self, *frames: float) -> tuple[Array, Array]:
        """Its frames and these, and the old key that each one is, or -1."""
        times = np.union1d(self.frames, [frame for frame in frames if not self.has(frame)])
        return times, np.where(np.isin(times, self.frames), np.searchsorted(self.frames, times), -1)

    def piece(self, times: Array, origins: Array, exact: Array) -> KeyLayout:
        """For keys at new times. `origins` are the old keys that they take after, or -1."""
        old = self.old[:, origins]
        aligned = is_smooth(old) | (origins < 0)
        arms = np.stack([old["handle_right"][:, 0], old["handle_left"][:, -1]]).astype(float)
        arms -= old["co"][:, [0, -1]].swapaxes(0, 1)
        joins = arms[..., 1] / np.where(arms[..., 0] == 0, np.inf, arms[..., 0])
        joins[origins[[0, -1]] < 0] = 0
        return KeyLayout(self.rows, times, exact, aligned.T, joins)

    def rekey(self, curves: Curves, origins: Array, new_type: int | Array) -> None:
        """Write fitted curves. Steps stay steps, and the keys at both ends keep their far side."""
        new, old = keys.hermite(curves), self.old[:, origins]
        new["type"] = np.where(origins < 0, new_type, old["type"])
        kinds = self.old["interpolation"][:, np.maximum.accumulate(origins).clip(0)]
        new["interpolation"][kinds == keys.CONSTANT] = keys.CONSTANT
        for end, side in ((0, "handle_left"), (-1, "handle_right")):
            if origins[end] >= 0:
                new[side][:, end] = old[side][:, end] + (new["co"] - old["co"])[:, end]
                for field in ("handle_left_type", "handle_right_type"):
                    new[field][:, end] = np.where(is_smooth(old[:, end]), keys.ALIGNED, keys.FREE)
        if origins[-1] >= 0:
            for field in ("interpolation", "easing", "back", "amplitude", "period"):
                new[field][:, -1] = old[field][:, -1]
        self.write(new)

    def retimed(self, time: TimeMap, landing: TimeMap) -> Array:
        """The keys where they land, with handles that follow the warp."""
        new, frames = self.old.copy(), self.frames
        times = landing.to_result(frames)
        # A curved key that was rounded to a whole frame slides along its curve to get there.
        then = time.to_source(times) if self.interpolations == {keys.BEZIER} else frames
        slid = np.abs(then - frames) > NEAR
        then = np.where(slid, then, frames)
        nearby = (then[slid] + np.array([[-STEP], [0], [STEP]])).ravel()
        before, values, after = np.split(ranges.sample(self.curves, nearby), 3, axis=1)
        new["co"][..., 0], new["co"][:, slid, 1] = times, values

        shares = np.concatenate([[1], np.diff(then) / np.diff(frames), [1]])
        smooth = is_smooth(self.old)
        for side, share in (("handle_left", shares[:-1]), ("handle_right", shares[1:])):
            arms = (self.old[side].astype(float) - self.old["co"]) * share[:, None]
            rises = arms[:, slid, 0] * (after - before) / (2 * STEP)
            arms[:, slid, 1] = np.where(smooth[:, slid], rises, arms[:, slid, 1])
            arms[..., 0] *= stretch(time, then)
            new[side] = new["co"] + arms
            new[side + "_type"][smooth] = keys.ALIGNED  # an automatic one would not stay
        return new

    def write(self, new: Iterable[Array]) -> None:
        for curve, start, old, own in zip(self.curves, self.starts, self.old, new, strict=True):
            ranges.rewrite(curve, start, old, own)

    def restore(self, lengths: list[int]) -> None:
        """Bring its keys back, given how many the curves had in all."""
        for curve, start, old, length in zip(
            self.curves, self.starts, self.old, lengths, strict=True
        ):
            count = len(old) + len(curve.keyframe_points) - length
            ranges.rewrite(curve, start, ranges.keys_in(curve, slice(start, start + count)), old)


def is_smooth(found: Array) -> Array:
    broken = np.isin(found["handle_right_type"], (keys.FREE, keys.VECTOR))
    return np.asarray(~broken & (found["interpolation"] == keys.BEZIER))


def grouped(spans: Spans) -> list[Group]:
    found: dict[bytes, list[tuple[int, bpy.types.FCurve, int, Array]]] = {}
    for row, curve, some in spans:
        own = ranges.keys_in(curve, some)
        alike = own["co"][:, 0].tobytes() + own["interpolation"][:-1].tobytes()
        found.setdefault(alike, []).append((row, curve, some.start, own))
    columns = (zip(*members, strict=True) for members in found.values())
    return [Group(np.array(r), list(c), list(s), np.array(k)) for r, c, s, k in columns]


def covering(curve: bpy.types.FCurve, start: float, end: float) -> slice:
    """The keys that shape the curve from one frame to another."""
    return ranges.span(curve, start + NEAR, end - NEAR, margin=1)
