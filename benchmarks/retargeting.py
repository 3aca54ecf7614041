"""Put captures on characters, and measure what Blender plays.

A character is a file, `rigify` for the stock Rigify human, or `twin` for the capture's own skeleton
with other names, rest pose, rolls and size. Limbs are found by name, without the add-on's mapping.
"""

from harness import heading, show  # isort: skip

import argparse
import json
import re
import time
from pathlib import Path

import addon_utils
import bpy
import contact_sheet
import numpy as np
import rigs
from mathutils import Matrix, Vector
from playback import curves_of, go_to, keyed_frames

import keypose
from keypose.core.errors import KeyposeError
from keypose.scene import files
from keypose.scene.importers.readers import Dialect

# For each joint of a limb, the names of its bone without the side. Earlier ones are preferred.
NAMES = {
    "shoulder": ("upperarm", "shldr", "arm", "shoulder"),
    "elbow": ("forearm", "lowerarm", "elbow"),
    "wrist": ("hand", "wrist", "palm2"),
    "hip": ("thigh", "upleg", "upperleg", "hip"),
    "knee": ("shin", "calf", "lowerleg", "leg", "knee"),
    "ankle": ("ankle", "foot"),
}
CESIUM_MAN = {"L": (16, 17, 18, 7, 8, 9), "R": (13, 14, 15, 3, 4, 5)}  # its bones have numbers
SEGMENTS = {"arms": ("shoulder", "elbow", "wrist"), "legs": ("hip", "knee", "ankle")}
# A foot is planted while it is this low and this slow for this long: in legs, and in seconds.
LOW, SLOW, SHORTEST_PLANT = 0.1, 0.15, 0.15
TWIN_SIZE, TWIN_ARMS = 0.37, np.radians(40)
SHOWN = 8  # frames on a sheet


def side_and_stem(name):
    """Such as ("L", "forearm")."""
    name = re.sub(r"^(DEF-|.*:|Neo_)", "", name)
    marks = r"(?i:left|right)|^[lr](?=[A-Z])|(?<=[._ ])[LRlr]$"
    side = re.search(marks, name)
    stem = re.sub(r"[._ ]", "", re.sub(marks, "", name)).lower()
    return side and side[0][0].upper(), stem


def limb_bones(obj):
    """{(side, joint): bone name}"""
    if "Node_16" in obj.data.bones:
        return {
            (side, joint): f"Node_{number}"
            for side, numbers in CESIUM_MAN.items()
            for joint, number in zip(NAMES, numbers, strict=True)
        }
    named = {side_and_stem(bone.name): bone.name for bone in obj.data.bones if bone.use_deform}
    return {
        (side, joint): next(named[side, stem] for stem in stems if (side, stem) in named)
        for side in "LR"
        for joint, stems in NAMES.items()
    }


class Figure:
    """An armature's limbs, and its bones' world matrices over some frames."""

    def __init__(self, obj, frames, limbs=None):
        self.obj, self.limbs = obj, limbs or limb_bones(obj)
        self.names, matrices = obj.pose.bones.keys(), []
        for frame in frames:
            go_to(frame)
            matrices.append([obj.matrix_world @ bone.matrix for bone in obj.pose.bones])
        self.matrices = np.array(matrices)
        leg = np.diff([self.path("L", joint)[0] for joint in SEGMENTS["legs"]], axis=0)
        self.leg = np.linalg.norm(leg, axis=1).sum()
        bones = [bone for bone in obj.data.bones if bone.use_deform]
        rest = np.array([obj.matrix_world @ bone.head_local for bone in bones])
        self.height = max(2.1 * self.leg, 1.15 * np.ptp(rest[:, 2]))
        self.floor = obj.matrix_world.translation.z

    def path(self, side, joint):
        return self.matrices[:, self.names.index(self.limbs[side, joint]), :3, 3]

    def directions(self, limbs):
        """(sides, segments, frames, 3)"""
        joints = [[self.path(side, joint) for joint in SEGMENTS[limbs]] for side in "LR"]
        segments = np.diff(joints, axis=1)
        return segments / np.linalg.norm(segments, axis=-1, keepdims=True)

    def foot(self, side):
        """(frames, points, 3): the ankle, and the heads and tails of the bones of the foot."""
        ankle = self.obj.data.bones[self.limbs[side, "ankle"]]
        bones = [ankle, *(bone for bone in ankle.children_recursive if bone.use_deform)]
        matrices = self.matrices[:, [self.names.index(bone.name) for bone in bones], :3]
        lengths = np.array([bone.length for bone in bones])[:, None]
        return np.concatenate([matrices[..., 3], matrices[..., 3] + matrices[..., 1] * lengths], 1)

    def hips_now(self):
        left, right = (self.obj.pose.bones[self.limbs[side, "hip"]].head for side in "LR")
        return self.obj.matrix_world @ ((left + right) / 2)

    def side_of(self, bone):
        above = {bone.name, *(parent.name for parent in bone.parent_recursive)}
        return next((side for (side, _), name in self.limbs.items() if name in above), None)


def direction_error(capture, character, limbs):
    """The mean, in degrees."""
    cosines = (capture.directions(limbs) * character.directions(limbs)).sum(-1)
    return float(np.degrees(np.arccos(cosines.clip(-1, 1))).mean())


def gained_slide(capture, character, fps):
    """The most by which a planted foot slides further than the capture's, in percent of a leg."""
    gains, stride = [], max(round(fps / 30), 1)
    for side in "LR":
        feet = [figure.foot(side) / figure.leg for figure in (capture, character)]
        speeds = np.linalg.norm(feet[0][stride:] - feet[0][:-stride], axis=-1) * fps / stride
        heights = feet[0][:-stride, :, 2].min(1)
        planted = (speeds.min(1) < SLOW) & (heights < heights.min() + LOW)
        for start, stop in np.flatnonzero(np.diff(np.r_[0, planted, 0])).reshape(-1, 2):
            if stop - start >= SHORTEST_PLANT * fps:
                boxes = (np.ptp(foot[start:stop, :, :2], axis=0) for foot in feet)
                before, after = (np.linalg.norm(box, axis=-1).min() for box in boxes)
                gains.append(100 * float(after - before))
    return max(gains, default="-")


def foot_depth(character, frames):
    """How far the feet's skin gets below its height at rest, in percent of a leg."""
    obj, feet = character.obj, {}
    ankles = [obj.data.bones[character.limbs[side, "ankle"]] for side in "LR"]
    bones = {bone.name for ankle in ankles for bone in (ankle, *ankle.children_recursive)}
    for mesh in (child for child in obj.children_recursive if child.type == "MESH"):
        groups = {group.index for group in mesh.vertex_groups if group.name in bones}
        is_on_foot = [
            mesh.parent_bone in bones
            or sum(share.weight for share in vertex.groups if share.group in groups) > 0.5
            for vertex in mesh.data.vertices
        ]
        if any(is_on_foot):
            feet[mesh] = np.flatnonzero(is_on_foot)

    def lowest(frame):
        go_to(frame)
        graph = bpy.context.evaluated_depsgraph_get()
        return min(
            (mesh.matrix_world @ mesh.evaluated_get(graph).data.vertices[index].co).z
            for mesh, indices in feet.items()
            for index in indices
        )

    if not feet:
        return "-"
    obj.data.pose_position = "REST"
    floor = lowest(frames[0])
    obj.data.pose_position = "POSE"
    return float(100 * (floor - min(map(lowest, frames))) / character.leg)


def foot_keys(obj, seconds):
    """Keyed frames a second on the busier of Rigify's foot controls."""
    feet = [
        [curve for curve in curves_of(obj) if f'"foot_ik.{side}"' in curve.data_path]
        for side in "LR"
    ]
    return max((len(keyed_frames(curves)) / seconds for curves in feet if curves), default="-")


def make_twin(capture):
    """The twin, its limbs, and the turn from each of the capture's bones to its own."""
    limbs, rng = limb_bones(capture), np.random.default_rng(0)
    world, bones = capture.matrix_world, capture.data.bones
    rest = {bone.name: world @ bone.matrix_local for bone in bones}
    thigh = rest[limbs["L", "knee"]].translation - rest[limbs["L", "hip"]].translation
    if thigh.normalized().z > -0.8:  # the rest pose does not stand
        rest = {bone.name: world @ bone.matrix for bone in capture.pose.bones}
    else:
        for side in "LR":
            arm = bones[limbs[side, "shoulder"]]
            pivot = rest[arm.name].translation.copy()
            axis = (rest[limbs[side, "elbow"]].translation - pivot).cross((0, 0, -1))
            turn = Matrix.Rotation(TWIN_ARMS, 4, axis.normalized())
            lowered = Matrix.Translation(pivot) @ turn @ Matrix.Translation(-pivot)
            rest |= {b.name: lowered @ rest[b.name] for b in (arm, *arm.children_recursive)}
    names = {bone.name: f"Bone{number}" for number, bone in enumerate(bones)}
    ends = {b: [rest[b.name].translation, rest[b.name] @ (Vector((0, b.length, 0)))] for b in bones}
    lowest = min(end.z for pair in ends.values() for end in pair)
    layout = {
        names[bone.name]: (
            bone.parent and names[bone.parent.name],
            *(TWIN_SIZE * (np.array(pair) - (0, 0, lowest))),
        )
        for bone, pair in ends.items()
    }
    twin = rigs.armature(layout, "Twin")
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in twin.data.edit_bones:
        bone.roll = rng.uniform(-np.pi, np.pi)
    bpy.ops.object.mode_set(mode="OBJECT")
    rolls = [
        rest[name].to_3x3().normalized().transposed()
        @ twin.data.bones[names[name]].matrix_local.to_3x3()
        for name in names
    ]
    return twin, {joint: names[name] for joint, name in limbs.items()}, np.array(rolls)


def twin_errors(capture, twin, rolls):
    """The worst joint in percent of the height, apart from a constant shift, and the worst bone."""
    columns = [capture.names.index(bone.name) for bone in capture.obj.data.bones]
    wanted = capture.matrices[:, columns, :3]
    played = twin.matrices[:, [twin.names.index(f"Bone{n}") for n in range(len(columns))], :3]
    # A root above the hips is no joint of the body, and the twin's stays where it is.
    bones = capture.obj.data.bones
    above = [set(bones[name].parent_recursive) for name in capture.limbs.values()]
    roots = {bone.parent for bone in set.intersection(*above)}
    gaps = (played[..., 3] - TWIN_SIZE * wanted[..., 3])[:, [bone not in roots for bone in bones]]
    gaps = np.linalg.norm(gaps - np.median(gaps, axis=(0, 1)), axis=-1)
    axes = wanted[..., :3] / np.linalg.norm(wanted[..., :3], axis=-2, keepdims=True)
    cosines = ((axes @ rolls * played[..., :3]).sum((-1, -2)) - 1) / 2
    angles = np.degrees(np.arccos(cosines.clip(-1, 1))).max(0)
    worst = capture.obj.data.bones[int(angles.argmax())].name
    return f"{100 * gaps.max() / twin.height:.2f} %, {angles.max():.1f}° ({worst})"


def open_character(name):
    """A scene with only the character. The twin comes later, from the capture."""
    if name not in {"rigify", "twin"}:
        files.load(name)
        for obj in bpy.data.objects:
            if obj.animation_data:
                obj.animation_data.action, obj.animation_data.use_nla = None, False
        armatures = (obj for obj in bpy.context.scene.objects if obj.pose)
        return max(armatures, key=lambda obj: len(obj.pose.bones))
    bpy.ops.wm.read_homefile(use_empty=True)
    if name == "twin":
        return None
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    return bpy.context.object


def add_capture(path, up, most_frames):
    """The capture with its first frames only, and those frames."""
    before = set(bpy.data.objects)
    files.add(path, Dialect(up=up))
    capture = next(obj for obj in set(bpy.data.objects) - before if obj.pose)
    times = keyed_frames(curves_of(capture))[:most_frames]
    for curve in curves_of(capture):
        keys = curve.keyframe_points
        while len(keys) > 1 and keys[-1].co.x > times[-1]:
            keys.remove(keys[-1], fast=True)
        curve.update()
    return capture, np.arange(np.ceil(times[0]), np.floor(times[-1]) + 1)


def measure(path, name, given):
    character, limbs, rolls = open_character(name), None, None
    capture, frames = add_capture(path, given.up, given.frames)
    if name == "twin":
        character, limbs, rolls = make_twin(capture)
    labels, start = (path.stem, Path(name).stem), time.perf_counter()
    try:
        keypose.retarget(capture, character, **given.options)
    except KeyposeError as error:
        show(*labels, error)
        return
    seconds, render = time.perf_counter() - start, bpy.context.scene.render
    fps = render.fps / render.fps_base
    pair = Figure(capture, frames), Figure(character, frames, limbs)
    show(
        *labels,
        *(direction_error(*pair, limbs) for limbs in SEGMENTS),
        gained_slide(*pair, fps),
        foot_depth(pair[1], frames),
        foot_keys(character, len(frames) / fps),
        "-" if rolls is None else twin_errors(*pair, rolls),
        seconds,
    )
    if given.sheets:
        pair[0].floor = min(pair[0].foot(side)[..., 2].min() for side in "LR")
        shown = frames[np.linspace(0, len(frames) - 1, SHOWN).astype(int)]
        contact_sheet.save(given.sheets.absolute() / f"{'-'.join(labels)}.png", pair, shown)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="+", type=Path)
    parser.add_argument("--onto", nargs="+", default=["twin", "rigify"], help="the characters")
    parser.add_argument("--frames", type=int, default=240, help="use only so many samples")
    parser.add_argument("--up", default="Y", choices=files.UP_AXES, help="of BVH captures")
    parser.add_argument("--options", type=json.loads, default={}, help="for retarget, as JSON")
    parser.add_argument("--sheets", type=Path, help="a folder for a picture of each pairing")
    given = parser.parse_args()
    columns = "Arms, °", "Legs, °", "Slide gained, %", "Foot in the floor, %"
    columns += "Foot keys a second", "Twin", "Seconds"
    heading("Retargeting", "Capture", "Character", *columns)
    for path in given.captures:
        for name in given.onto:
            measure(path, name, given)
