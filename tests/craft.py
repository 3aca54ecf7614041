"""The measures of an animator's animation, from what Blender plays. No code is the add-on's.

Make a `Source` before extracting, and ask it about the result afterwards.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import bpy
import numpy as np
from playback import curves_of, go_to, keyed_frames, keys_of, rig_size, samples
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.signal import find_peaks, peak_widths

SWING, NEAR = 0.1, 0.05  # an extreme's prominence in rig sizes, and a key's distance in those
ALONE = 0.1  # seconds: a peak with a higher one this near is jitter
STILL = 1e-5  # importers leave rounding noise on curves that do not move
TIPS = re.compile(r"(hand|foot|wrist|ankle)([._ ]?[lr])?$", re.IGNORECASE)
DEGREE = {"rotation_euler": np.radians(1), "rotation_quaternion": np.radians(0.5)}


class Extreme(NamedTuple):
    bone: str
    first: float  # a key from this frame
    last: float  # to this one catches it


def frame_rate():
    render = bpy.context.scene.render
    return render.fps / render.fps_base


def played(obj, frames):
    """{(data path, index): values on the frames}"""
    times = np.asarray(frames).tolist()
    return {name_of(c): np.fromiter(map(c.evaluate, times), float) for c in curves_of(obj)}


def name_of(curve):
    return curve.data_path, curve.array_index


def degree_of(name):
    """One degree in a curve's units, or None if it is no rotation."""
    return DEGREE.get(name[0].rpartition(".")[2])


def turns(values, prominence):
    """The rows of the peaks and troughs."""
    return np.concatenate([find_peaks(s * values, prominence=prominence)[0] for s in (1, -1)])


def slopes(curve):
    """(2, keys): those of the left and right handles."""
    keys = keys_of(curve)
    handles = np.array([keys_of(curve, side) - keys for side in ("handle_left", "handle_right")])
    return handles[..., 1] / handles[..., 0]


def broken(curve):
    """For each inner key, whether it has a free handle or a kink."""
    points = curve.keyframe_points[1:-1]
    free = np.array(["FREE" in (p.handle_left_type, p.handle_right_type) for p in points], bool)
    left, right = slopes(curve)[:, 1:-1]
    return free | ~np.isclose(left, right, rtol=0.01, atol=STILL)


def extremes(obj, frames, tips):
    """Those of each tip's head in the hips' space, along its path's first principal axis."""
    bones = [obj.pose.bones[name] for name in tips]
    hips = next(b for b in bones[0].parent_recursive if all(b in t.parent_recursive for t in bones))
    paths = []
    for frame in frames:
        go_to(frame)
        into_hips = hips.matrix.normalized().inverted()
        paths.append([into_hips @ bone.head for bone in bones])
    paths = np.swapaxes(paths, 0, 1) * max(obj.matrix_world.to_scale()) / rig_size(obj)
    found = []
    for name, path in zip(tips, paths - paths.mean(1, keepdims=True), strict=True):
        along = path @ np.linalg.svd(path, full_matrices=False)[2][0]
        for swing in (along, -along):
            peaks, _ = find_peaks(swing, prominence=SWING)
            bounds = np.interp(peak_widths(swing, peaks, NEAR)[2:], range(len(frames)), frames)
            found += [Extreme(name, *each) for each in bounds.T.tolist()]
    return found


class Source:
    """What an armature plays now. `tips` are its wrists and ankles, by default found by name."""

    def __init__(self, obj, tips=None):
        self.obj, self.frames = obj, samples(curves_of(obj))
        self.values = played(obj, self.frames)
        self.moving = {name for name, values in self.values.items() if np.ptp(values) > STILL}
        tips = [*filter(TIPS.search, obj.pose.bones.keys())] if tips is None else tips
        self.extremes = extremes(obj, self.frames, tips) if tips else []

    def moving_curves(self):
        return [curve for curve in curves_of(self.obj) if name_of(curve) in self.moving]

    def keys(self):
        """How many the moving curves have."""
        return sum(len(curve.keyframe_points) for curve in self.moving_curves())

    def limb_frames(self, tip):
        """The frames on which the two bones above a wrist or ankle have keys."""
        paths = tuple(b.path_from_id() for b in self.obj.pose.bones[tip].parent_recursive[:2])
        return keyed_frames(c for c in curves_of(self.obj) if c.data_path.startswith(paths))

    def extremes_keyed(self, frames=None):
        """The share that their own limb has a key on, or else that these frames catch."""
        tips = {extreme.bone for extreme in self.extremes}
        keys = {t: self.limb_frames(t) if frames is None else np.asarray(frames) for t in tips}
        caught = [((keys[t] >= a) & (keys[t] <= b)).any() for t, a, b in self.extremes]
        return float(np.mean(caught)) if caught else np.nan

    def quaternion_length(self):
        """The largest departure from 1."""
        squares = defaultdict(float)
        for (path, _), values in played(self.obj, self.frames).items():
            if path.endswith("rotation_quaternion"):
                squares[path] += values**2
        return max((float(np.abs(each**0.5 - 1).max()) for each in squares.values()), default=0.0)

    def added_reversals(self):
        """The share of moving rotation curves with more turns of 1° than the source has of 0.5°."""
        now = played(self.obj, self.frames)
        added = [
            len(turns(now[name], degree)) > len(turns(self.values[name], degree / 2))
            for name in self.moving
            if (degree := degree_of(name))
        ]
        return float(np.mean(added))

    def broken_tangents(self):
        """The share of the moving curves' inner keys."""
        return float(np.concatenate([broken(curve) for curve in self.moving_curves()]).mean())

    def sloping_peaks(self):
        """The share of unbroken keys on a peak or trough of their source's that are not flat."""
        sloping, reach = [], max(round(ALONE * frame_rate()), 1)
        for curve in self.moving_curves():
            if degree := degree_of(name_of(curve)):
                values = self.values[name_of(curve)]
                bounds = [f(values, 2 * reach + 1) for f in (minimum_filter1d, maximum_filter1d)]
                rows = turns(values, degree)
                peaks = self.frames[rows[(values == bounds).any(0)[rows]]]
                on_peak = np.isin(keys_of(curve)[1:-1, 0], peaks) & ~broken(curve)
                sloping += (np.abs(slopes(curve)[1, 1:-1][on_peak]) > STILL).tolist()
        return float(np.mean(sloping)) if sloping else np.nan

    def whole_body_frames(self):
        """The frames on which every moving curve has a key that is not typed as a breakdown."""
        typed = [
            {key.co.x for key in curve.keyframe_points if key.type != "BREAKDOWN"}
            for curve in self.moving_curves()
        ]
        return sorted(set.intersection(*typed))
