"""A glTF's samplers, respelled for an importer that drops tangents and never slerps.

Times become frames. A spline's keys become its Bezier control points, three to a segment. The
importer changes their space by an affine map, so they are still control points when they arrive.
"""

from typing import Any

import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array
from .frames import MERGED, bezier, rounded, segments, with_whole_frames
from .gltf_file import File

USUAL_RATES = ((24, 25, 30), (50, 60), (120,))
AFFINE = ("translation", "rotation", "scale", "weights")
WIDE_TURN = np.radians(10)  # within which Blender's blend is 0.002 degrees from a slerp
MOST_SPLITS = 4


def rate(file: File) -> int:
    """The lowest usual rate that puts most keys on whole frames, or else that of their spacing."""
    takes = [_longest(file, animation) for animation in _animations(file)]
    steps = np.concatenate([[], *map(np.diff, takes)])
    if not len(steps):
        return USUAL_RATES[0][0]
    as_given, from_start = np.concatenate(takes), np.concatenate([t - t[0] for t in takes])
    for rates in USUAL_RATES:
        for seconds in (as_given, from_start):
            for fps in rates:
                if _are_whole(seconds * fps):
                    return fps
    return int(np.clip(round(1 / np.median(steps)), USUAL_RATES[0][0], 1000))


def respell(file: File, fps: float) -> None:
    for animation in _animations(file):
        shift = _shift(_longest(file, animation) * fps)
        samplers: list[dict[str, Any]] = []
        for channel in animation["channels"]:
            sampler = animation["samplers"][channel["sampler"]]
            frames = rounded(_seconds(file, sampler["input"]) * fps + shift)
            kind, values = sampler.get("interpolation", "LINEAR"), file.read(sampler["output"])
            values = values.reshape(len(frames), 3 if kind == "CUBICSPLINE" else 1, -1)
            last = np.diff(frames, append=np.inf) > 0  # of keys that share a time
            kind, frames, values = _spelled(kind, frames[last], values[last], _path(channel), fps)
            shape = file.tree["accessors"][sampler["output"]]["type"]
            places = {"input": file.add(frames, "SCALAR"), "output": file.add(values, shape)}
            channel["sampler"] = len(samplers)
            samplers.append({"interpolation": kind, **places})
        animation["samplers"] = samplers


def _animations(file: File) -> list[dict[str, Any]]:
    return [animation for animation in file.tree.get("animations", ()) if animation["channels"]]


def _path(channel: dict[str, Any]) -> str:
    target = channel["target"]
    pointer = target.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", "")
    return str(pointer.rpartition("/")[2] if pointer.startswith("/nodes/") else target["path"])


def _seconds(file: File, accessor: int) -> Array:
    seconds = file.read(accessor)[:, 0]
    if not (len(seconds) and np.isfinite(seconds).all() and (np.diff(seconds) >= 0).all()):
        raise KeyposeError("Its key times are missing or out of order")
    return seconds


def _longest(file: File, animation: dict[str, Any]) -> Array:
    inputs = (sampler["input"] for sampler in animation["samplers"])
    return np.unique(_seconds(file, max(inputs, key=lambda i: file.tree["accessors"][i]["count"])))


def _are_whole(frames: Array) -> bool:
    return bool(np.mean(abs(frames - np.round(frames)) < 0.05) > 0.75)


def _shift(frames: Array) -> float:
    """What puts keys on whole frames, if they only miss them by their start."""
    shift = float(np.round(frames[0]) - frames[0])
    return shift if _are_whole(frames + shift) and not _are_whole(frames) else 0


def _spelled(
    kind: str, frames: Array, values: Array, path: str, fps: float
) -> tuple[str, Array, Array]:
    """`values` is (keys, 1 or 3, width), as in the file."""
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
        return "LINEAR", dense, bezier(points[:, index], share[:, None])
    thirds = np.interp(np.arange(3 * len(frames) - 2) / 3, np.arange(len(frames)), frames)
    controls = np.vstack([*points[:3].transpose(1, 0, 2), points[3, -1]])
    return kind, thirds, controls[:, None] * np.array([[0], [1], [0]])


def _without_flips(frames: Array, points: Array) -> tuple[Array, Array]:
    """Halve the segments in which the importer would negate a quaternion to keep it near."""
    for _ in range(MOST_SPLITS):
        flips = np.flatnonzero(((points[:-1] * points[1:]).sum(2) < 0).any(0))
        rounds = [points[:, flips]]
        for _ in range(3):  # de Casteljau's
            rounds.append((rounds[-1][:-1] + rounds[-1][1:]) / 2)
        points[:, flips] = [each[0] for each in rounds]
        points = np.insert(points, flips + 1, [each[-1] for each in reversed(rounds)], axis=1)
        frames = np.insert(frames, flips + 1, (frames[flips] + frames[flips + 1]) / 2)
    return frames, points


def _slerped(frames: Array, turns: Array) -> tuple[Array, Array]:
    """With a key on every frame of each wide turn."""
    turns = turns / np.linalg.norm(turns, axis=1, keepdims=True).clip(1e-12)
    cosines = (turns[:-1] * turns[1:]).sum(1)
    angles = np.arccos(abs(cosines).clip(max=1))
    wide = 2 * angles > WIDE_TURN
    if not wide.any():
        return frames, turns
    dense = with_whole_frames(frames)
    dense = dense[wide[segments(frames, dense)[0]] | np.isin(dense, frames)]
    index, share = segments(frames, dense)
    shares, angle = np.stack([1 - share, share]), angles[index] / np.pi
    before, after = shares * np.sinc(shares * angle) / np.sinc(angle)
    after = np.copysign(after, cosines[index])
    return dense, before[:, None] * turns[index] + after[:, None] * turns[index + 1]
