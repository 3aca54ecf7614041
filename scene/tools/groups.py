"""Groups of curves whose keys lie on the same frames, so that a tool changes them as one array."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import bpy
import numpy as np

from ...core.edit.refit import KeyLayout
from ...core.math.curves import Curves
from ...core.math.time_map import TimeMap
from ...core.math.warp import stretch
from ...core.steps import Array
from ..actions import keys, splicing, stamps
from . import ranges

NEAR = 0.02  # frames: Blender merges keys that are half this far apart
SLOPE_STEP = 0.25  # frames, over which slopes are measured
KeyRanges = Iterable[tuple[int, bpy.types.FCurve, slice]]  # each with its row in the motion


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
        """(K,): whether any of the curves has more than a breakdown there."""
        return np.asarray((self.old["type"] != keys.BREAKDOWN).any(0))

    def has(self, frame: float) -> bool:
        """Whether it has a key on the frame."""
        return bool((np.abs(self.frames - frame) < NEAR).any())

    def between(self, start: float, end: float) -> "Group":
        """Only the keys that shape the curves from one frame to another."""
        first, last = np.searchsorted(self.frames, [start + NEAR, end - NEAR]).tolist()
        first = max(first - 1, 0)
        starts = [index + first for index in self.starts]
        return Group(self.rows, self.curves, starts, self.old[:, first : last + 1])

    def cut(self, frame: float, kind: int) -> "Group":
        """The group with a key of this type added on the frame. The curves are not written yet."""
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
        """Its frames joined with these, and the index of each one's old key, or -1."""
        times = np.union1d(self.frames, [frame for frame in frames if not self.has(frame)])
        return times, np.where(np.isin(times, self.frames), np.searchsorted(self.frames, times), -1)

    def piece(self, times: Array, origins: Array, exact: Array) -> KeyLayout:
        """The layout for fitting keys at `times`. `origins` index their old keys, or are -1."""
        old = self.old[:, origins]
        aligned = is_smooth(old) | (origins < 0)
        handles = np.stack([old["handle_right"][:, 0], old["handle_left"][:, -1]]).astype(float)
        handles -= old["co"][:, [0, -1]].swapaxes(0, 1)
        end_slopes = handles[..., 1] / np.where(handles[..., 0] == 0, np.inf, handles[..., 0])
        end_slopes[origins[[0, -1]] < 0] = 0
        return KeyLayout(self.rows, times, exact, aligned.T, end_slopes)

    def rekey(self, curves: Curves, origins: Array, new_type: int | Array) -> None:
        """Write fitted curves. Constant keys stay so, and the ends keep their outer handles."""
        new, old = keys.hermite(curves), self.old[:, origins]
        new["type"] = np.where(origins < 0, new_type, old["type"])
        stays = (origins >= 0) & (new["co"][..., 0] == old["co"][..., 0])
        for field in stamps.FIELDS:  # a key that slides along the motion no longer shows its frame
            new[field][stays] = old[field][stays]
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

    def retimed(self, warp: TimeMap, landing: TimeMap) -> Array:
        """The keys at the frames that `landing` gives, with handles that follow the warp."""
        new, frames = self.old.copy(), self.frames
        times = landing.to_result(frames)
        # A curved key that was rounded to a whole frame slides along its curve to get there.
        origins = warp.to_source(times) if self.interpolations == {keys.BEZIER} else frames
        slid = np.abs(origins - frames) > NEAR
        origins = np.where(slid, origins, frames)
        nearby = (origins[slid] + np.array([[-SLOPE_STEP], [0], [SLOPE_STEP]])).ravel()
        before, values, after = np.split(ranges.sample(self.curves, nearby), 3, axis=1)
        new["co"][..., 0], new["co"][:, slid, 1] = times, values

        shares = np.concatenate([[1], np.diff(origins) / np.diff(frames), [1]])
        smooth = is_smooth(self.old)
        for side, share in (("handle_left", shares[:-1]), ("handle_right", shares[1:])):
            handles = (self.old[side].astype(float) - self.old["co"]) * share[:, None]
            rises = handles[:, slid, 0] * (after - before) / (2 * SLOPE_STEP)
            handles[:, slid, 1] = np.where(smooth[:, slid], rises, handles[:, slid, 1])
            handles[..., 0] *= stretch(warp, origins)
            new[side] = new["co"] + handles
            new[side + "_type"][smooth] = keys.ALIGNED  # an automatic one would not stay
        return new

    def write(self, new: Iterable[Array]) -> None:
        for curve, start, old, points in zip(self.curves, self.starts, self.old, new, strict=True):
            ranges.rewrite(curve, start, old, points)

    def restore(self, lengths: list[int]) -> None:
        """Write the old keys back. `lengths` are how many keys each whole curve had then."""
        for curve, start, old, length in zip(
            self.curves, self.starts, self.old, lengths, strict=True
        ):
            count = len(old) + len(curve.keyframe_points) - length
            ranges.rewrite(curve, start, ranges.keys_in(curve, slice(start, start + count)), old)


def is_smooth(points: Array) -> Array:
    """Which keys are Bezier keys with aligned handles."""
    broken = np.isin(points["handle_right_type"], (keys.FREE, keys.VECTOR))
    return np.asarray(~broken & (points["interpolation"] == keys.BEZIER))


def grouped(spans: KeyRanges) -> list[Group]:
    """Group the ranges of keys by their frames and interpolations."""
    by_layout: dict[bytes, list[tuple[int, bpy.types.FCurve, int, Array]]] = {}
    for row, curve, indices in spans:
        points = ranges.keys_in(curve, indices)
        layout = points["co"][:, 0].tobytes() + points["interpolation"][:-1].tobytes()
        by_layout.setdefault(layout, []).append((row, curve, indices.start, points))
    columns = (zip(*members, strict=True) for members in by_layout.values())
    return [
        Group(np.array(rows), list(curves), list(starts), np.array(old))
        for rows, curves, starts, old in columns
    ]


def covering(curve: bpy.types.FCurve, start: float, end: float) -> slice:
    """The keys that shape the curve from one frame to another."""
    return ranges.span(curve, start + NEAR, end - NEAR, margin=1)
