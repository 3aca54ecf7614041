"""Rewrites a glTF's samplers for Blender's importer, which drops tangents and never slerps.

Times become frames. A spline's keys become its Bezier control points, three to a segment. The
importer changes their space by an affine map, so they are still control points when they arrive.
"""

from typing import Any

import numpy as np

from ...core.errors import KeyposeError
from ...core.math import bezier
from ...core.math.rotations import slerp
from ...core.steps import Array
from .frames import MERGED, rounded, segments, with_whole_frames
from .gltf_file import GltfFile

USUAL_RATES = ((24, 25, 30), (50, 60), (120,))
AFFINE = ("translation", "rotation", "scale", "weights")
WIDE_TURN = np.radians(10)  # within which Blender's blend is 0.002 degrees from a slerp
MOST_SPLITS = 4
STILL_RATE = 30  # of a file without motion: what game engines import at


def rate(file: GltfFile) -> int:
    """The lowest usual rate that puts most keys on whole frames, or else that of their spacing."""
    takes = [_longest_times(file, animation) for animation in _animations(file)]
    intervals = np.concatenate([[], *map(np.diff, takes)])
    if not len(intervals):
        return STILL_RATE
    as_given, from_start = np.concatenate(takes), np.concatenate([t - t[0] for t in takes])
    for rates in USUAL_RATES:
        for seconds in (as_given, from_start):
            for fps in rates:
                if _are_whole(seconds * fps):
                    return fps
    return int(np.clip(round(1 / np.median(intervals)), USUAL_RATES[0][0], 1000))


def rewrite_samplers(file: GltfFile, fps: float) -> None:
    """In place, replace every sampler by one that the importer reads correctly."""
    for animation in _animations(file):
        shift = _shift(_longest_times(file, animation) * fps)
        samplers: list[dict[str, Any]] = []
        for channel in animation["channels"]:
            sampler = animation["samplers"][channel["sampler"]]
            frames = rounded(_seconds(file, sampler["input"]) * fps + shift)
            kind, values = sampler.get("interpolation", "LINEAR"), file.read(sampler["output"])
            values = values.reshape(len(frames), 3 if kind == "CUBICSPLINE" else 1, -1)
            last = np.diff(frames, append=np.inf) > 0  # of keys that share a time, keep the last
            kind, frames, values = _importable_keys(
                kind, frames[last], values[last], _path(channel), fps
            )
            shape = file.tree["accessors"][sampler["output"]]["type"]
            places = {"input": file.add(frames, "SCALAR"), "output": file.add(values, shape)}
            channel["sampler"] = len(samplers)
            samplers.append({"interpolation": kind, **places})
        animation["samplers"] = samplers


def _animations(file: GltfFile) -> list[dict[str, Any]]:
    return [animation for animation in file.tree.get("animations", ()) if animation["channels"]]


def _path(channel: dict[str, Any]) -> str:
    target = channel["target"]
    pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
    return str(pointer.rpartition("/")[2] if pointer.startswith("/nodes/") else target["path"])


def _seconds(file: GltfFile, accessor: int) -> Array:
    seconds = file.read(accessor)[:, 0]
    if not (len(seconds) and np.isfinite(seconds).all() and (np.diff(seconds) >= 0).all()):
        raise KeyposeError("Its key times are missing or out of order")
    return seconds


def _longest_times(file: GltfFile, animation: dict[str, Any]) -> Array:
    """The key times of the animation's sampler that has the most keys, in seconds."""
    inputs = (sampler["input"] for sampler in animation["samplers"])
    return np.unique(_seconds(file, max(inputs, key=lambda i: file.tree["accessors"][i]["count"])))


def _are_whole(frames: Array) -> bool:
    return bool(np.mean(abs(frames - np.round(frames)) < 0.05) > 0.75)


def _shift(frames: Array) -> float:
    """The offset that puts keys on whole frames, if they all miss them by the same amount."""
    shift = float(np.round(frames[0]) - frames[0])
    return shift if _are_whole(frames + shift) and not _are_whole(frames) else 0


def _importable_keys(
    kind: str, frames: Array, values: Array, path: str, fps: float
) -> tuple[str, Array, Array]:
    """A sampler's new interpolation, frames and values. `values` is (keys, 1 or 3, width)."""
    if len(frames) == 1:
        return "LINEAR", frames, values[:, values.shape[1] // 2]
    if kind == "LINEAR" and path == "rotation":
        return kind, *_slerped(frames, values[:, 0])
    if kind != "CUBICSPLINE":
        return kind, frames, values
    into, value, out = values.transpose(1, 0, 2)
    reach = np.diff(frames)[:, None] / (3 * fps)
    starts, ends = value[:-1], value[1:]
    points = np.stack([starts, starts + out[:-1] * reach, ends - into[1:] * reach, ends])
    if path == "rotation":
        frames, points = _without_flips(frames, points)
    if path not in AFFINE or np.diff(frames).min() < 3 * MERGED:
        dense = with_whole_frames(frames)
        index, share = segments(frames, dense)
        return "LINEAR", dense, bezier.evaluate(points[:, index], share[:, None])
    thirds = np.interp(np.arange(3 * len(frames) - 2) / 3, np.arange(len(frames)), frames)
    controls = np.vstack([*points[:3].transpose(1, 0, 2), points[3, -1]])
    return kind, thirds, controls[:, None] * np.array([[0], [1], [0]])


def _without_flips(frames: Array, points: Array) -> tuple[Array, Array]:
    """Halve the segments in which the importer would negate a quaternion to keep it near."""
    for _ in range(MOST_SPLITS):
        flips = np.flatnonzero(((points[:-1] * points[1:]).sum(2) < 0).any(0))
        points[:, flips], second_halves = bezier.split(points[:, flips], 0.5)
        points = np.insert(points, flips + 1, second_halves, axis=1)
        frames = np.insert(frames, flips + 1, (frames[flips] + frames[flips + 1]) / 2)
    return frames, points


def _slerped(frames: Array, quaternions: Array) -> tuple[Array, Array]:
    """Quaternion keys, with a slerped key added on every frame of each wide turn."""
    quaternions = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True).clip(1e-12)
    wide = abs((quaternions[:-1] * quaternions[1:]).sum(1)) < np.cos(WIDE_TURN / 2)
    if not wide.any():
        return frames, quaternions
    dense = with_whole_frames(frames)
    dense = dense[wide[segments(frames, dense)[0]] | np.isin(dense, frames)]
    index, share = segments(frames, dense)
    return dense, slerp(quaternions[index].T, quaternions[index + 1].T, share).T
