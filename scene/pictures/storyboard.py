"""An armature's key poses as a strip of figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import bpy
import numpy as np

from ...core.errors import KeyposeError
from ...core.steps import Array, Steps, chunks, finish
from ...formats import drawing, storyboard, thumbnail
from .. import results
from ..actions import Clip
from ..playback.transforms import PLAYING, bone_ends
from ..subjects.armature import clip_of
from ..subjects.tails import measured_bones
from . import png

HEAD, TAIL = 0, 1
CANDIDATES = 8 * storyboard.MOST_POSES  # the most poses that are played, to choose from
STRIDE_KINDS = {"START", "END", "TOUCH_DOWN", "PASSING"}
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[左右]")
LEFT, RIGHT = {"l", "left", "左"}, {"r", "right", "右"}
FACE = "brow cheek chin ear eye forehead jaw lid lip nose teeth temple tongue"
UNDRAWN = {*FACE.split(), "footsteps", "nub"}  # the last two are helpers of 3ds Max's Biped


@dataclass(frozen=True)
class Sketches:
    """P flat figures of L strokes each, from far to near. The highest point of all is at 1."""

    lines: Array  # (P, L, 2, 2), over the origin. The head is a stroke without length
    widths: Array  # (P, L)
    sides: Array  # (P, L): 1 for left, -1 for right, else 0
    reaches: Array  # (P,): how far each extends to its left and right


def save(obj: bpy.types.Object, path: str | Path) -> None:
    """Write the key poses of the clip that plays as a PNG."""
    picture = png.png([draw(obj, clip_of(obj))])
    try:
        Path(path).write_bytes(picture)
    except OSError as error:
        raise KeyposeError('Cannot write "{}": {}', path, error.strerror) from None


def draw(obj: bpy.types.Object, clip: Clip) -> drawing.Drawing:
    return storyboard.draw(key_poses(obj, clip))


def key_poses(obj: bpy.types.Object, clip: Clip) -> storyboard.Figure:
    frames = results.keyed_frames(clip)
    if not len(frames):
        raise KeyposeError("The action has no key poses")
    main = results.key_frames(clip, main_only=True)
    frames = main if len(main) >= storyboard.MOST_POSES else frames
    frames = _candidates(frames)
    frames = np.union1d(frames, main) if len(main) <= CANDIDATES else frames
    return replace(_figure(obj, clip, frames), ranks=_ranks(clip, frames, main))


def preview(obj: bpy.types.Object, clip: Clip, frames: Sequence[float]) -> Array:
    """A square picture of the most distinctive poses among the frames."""
    return thumbnail.of_figure(_figure(obj, clip, _candidates(np.asarray(frames))))


def sketches(obj: bpy.types.Object, frames: Array, points: Array) -> Steps[Sketches]:
    """The storyboard's figures for the (bones, 2, 3, P) ends, each to be placed on its own."""
    figure = _figure_of(obj, frames, points)
    ends, sides = np.stack([figure.heads, figure.tails], 2).astype(float), figure.sides
    assert sides is not None
    seen = storyboard.projected(ends, ends[..., 2].min(), sides)
    side_of = dict(zip(storyboard.COLOURS, (0, 1, -1), strict=True))
    main, tables = np.array([storyboard.MAIN]), []
    for chunk in chunks(len(seen), 100 * len(sides), at_least=16):
        for pose in seen[chunk]:
            strokes = storyboard.limbs(pose[None], sides, figure.skull, main)
            tables.append(np.array([(*stroke[:5], side_of[stroke.colour]) for stroke in strokes]))
        yield PLAYING
    table = np.array(tables)
    lines, widths = table[..., :4].reshape(len(table), -1, 2, 2), table[..., 4]
    left, right = lines[..., 0].min((1, 2)), lines[..., 0].max((1, 2))
    lines[..., 0] -= ((left + right) / 2)[:, None, None]
    lines[..., 1] -= lines[..., 1].min()
    height = max((lines[..., 1].max(2) + widths / 2).max(), storyboard.SIZE / 2)
    reaches = (right - left) / 2 / height
    return Sketches(lines / height, widths / height, table[..., 5].astype(int), reaches)


def _candidates(frames: Array) -> Array:
    return frames[np.unique(np.linspace(0, len(frames) - 1, CANDIDATES).round().astype(int))]


def _figure(obj: bpy.types.Object, clip: Clip, frames: Array) -> storyboard.Figure:
    return _figure_of(obj, frames, finish(bone_ends(obj, clip, frames)))


def _figure_of(obj: bpy.types.Object, frames: Array, points: Array) -> storyboard.Figure:
    points = points.transpose(3, 0, 1, 2)
    if not np.isfinite(points).all():
        raise KeyposeError("A key pose has values that are not finite")
    bones = [bone.bone for bone in obj.pose.bones]
    starts, ends, tips = _sticks(obj, bones, points[:, :, HEAD]).T
    heads, tails = points[:, starts, HEAD], points[:, ends, tips]
    return storyboard.Figure(frames, heads, tails, _sides(bones)[starts], _skull(bones, starts))


def _skull(bones: list[bpy.types.Bone], starts: Array) -> int | None:
    """The stick of the head's bone. In Rigify, only the control in its place has that name."""
    named = [stick for stick, bone in enumerate(starts) if "head" in _words(bones[bone])]
    places = [bone.head_local for bone in bones if _words(bone) == {"head"}]
    placed = [stick for stick, bone in enumerate(starts) if bones[bone].head_local in places]
    return next(iter(named + placed), None)


def _ranks(clip: Clip, frames: Array, main: Array) -> Array | None:
    """How much each frame matters: part of a stride, another main pose, or a breakdown."""
    report = results.report_now(clip)
    if not (report and report.main_poses):
        return None
    stride_frames = [
        pose.frame for pose in report.main_poses if STRIDE_KINDS.intersection(pose.kinds)
    ]
    ranks = np.where(np.isin(frames, stride_frames), storyboard.STEP, storyboard.MAIN)
    return np.where(np.isin(frames, main), ranks, storyboard.BREAKDOWN)


def _sticks(obj: bpy.types.Object, bones: list[bpy.types.Bone], heads: Array) -> Array:
    """(B, 3): from which bone's head, to which bone, and to which of its points.

    Sticks join the joints, as FBX and glTF have no tails and their importers make some up.
    """
    measured = measured_bones(obj)
    shown = {bone for bone in measured if not _words(bone) & UNDRAWN} or set(measured)
    children = {bone: [child for child in bone.children if child in shown] for bone in shown}
    angles_to_child = [
        (bone.tail_local - bone.head_local).angle(below[0].head_local - bone.head_local, 0)
        for bone, below in children.items()
        if len(below) == 1
    ]
    # Where tails do not point at the children, they were made up, so leaves are drawn without.
    leaf_tip = HEAD if angles_to_child and np.median(angles_to_child) > 0.2 else TAIL
    number = {bone: index for index, bone in enumerate(bones)}
    sticks = []
    for index, bone in enumerate(bones):
        if bone in shown and not children[bone]:
            # An exporter's end bone only marks its parent's tip.
            sticks.append((index, index, HEAD if "end" in _words(bone) else leaf_tip))
        # Game rigs hang the hips from a root on the floor, which is no limb.
        elif bone in shown and not ("root" in _words(bone) and len(children[bone]) == 1):
            for child in map(number.__getitem__, children[bone]):
                lengths = np.linalg.norm(heads[:, child] - heads[:, index], axis=1)
                if np.ptp(lengths) < 0.2:  # a link that stretches is no limb either
                    sticks.append((index, child, HEAD))
    return np.array(sticks)


def _sides(bones: list[bpy.types.Bone]) -> Array:
    """1 or -1 for the bones that are named as the left or right one of a pair, else 0."""
    names = [
        (bool(words & LEFT) - bool(words & RIGHT), words - LEFT - RIGHT)
        for words in map(_words, bones)
    ]
    known = set(names)
    return np.array([side * ((-side, rest) in known) for side, rest in names])


def _words(bone: bpy.types.Bone) -> frozenset[str]:
    return frozenset(word.lower() for word in WORD.findall(bone.name))
