"""The error measure, taken from what Blender plays. It shares no code with the add-on.

Points are arrays (samples, bones, 4, 3) in percent of rig size, so distances are errors.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Euler, Quaternion
from numpy.lib.stride_tricks import sliding_window_view

ROUNDING = 2e-4  # percent; Blender's matrices are single precision
CHANNELS = ("location", "scale", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
SMALL_PARTS = ("Finger", "Face")  # how the generated rigs' names for them begin


def curves_of(holder):
    """The F-Curves that play on an object or in an NLA strip."""
    holder = getattr(holder, "animation_data", holder)
    if bpy.app.version < (4, 4):
        return holder.action.fcurves
    return holder.action.layers[0].strips[0].channelbag(holder.action_slot).fcurves


def keys_of(curve, field="co"):
    """(keys, 2): frames and values of the keys, or of their handles."""
    found = np.empty((len(curve.keyframe_points), 2), np.float32)
    curve.keyframe_points.foreach_get(field, found.ravel())
    return found.astype(float)


def keyed_frames(curves):
    return np.unique(np.concatenate([keys_of(curve)[:, 0] for curve in curves]))


def samples(curves):
    """Every key time, plus the whole frames inside gaps longer than a frame."""
    times = keyed_frames(curves)
    gaps = [np.arange(math.floor(a) + 1, b) for a, b in pairwise(times) if b - a > 1]
    return np.unique(np.concatenate([times, *gaps]))


def measured_bones(obj):
    """The deforming bones, or all if none deform."""
    return [bone for bone in obj.data.bones if bone.use_deform] or list(obj.data.bones)


def root_bones(obj):
    """The bones above the hips, and those beside the body that start where the topmost does."""
    bones = obj.data.bones
    way, level = [], [bone for bone in bones if not bone.parent]
    while heavy := [bone for bone in level if len(bone.children_recursive) >= len(bones) / 2]:
        hips, level = heavy[0], heavy[0].children
        way.append(hips)
        here = [bone for bone in bones if (bone.head_local - way[0].head_local).length < 1e-4]
        if len(level) > 1 and hips not in here:
            body = hips.children_recursive
            if hips.use_connect or not any(len(bone.children) > 1 for bone in body):
                return []
            return way[:-1] + [bone for bone in here if bone not in body]
    return []


def rig_size(obj):
    roots, bones = root_bones(obj), measured_bones(obj)
    body = [bone for bone in bones if bone not in roots] or bones
    ends = np.array([(bone.head_local, bone.tail_local) for bone in body])
    tips = [not bone.children for bone in body]
    stubs = ends[tips, 1] - ends[tips, 0]
    are_short = np.all(np.linalg.norm(stubs, axis=1) < np.ptp(ends[:, 0], axis=0).max() / 10)
    if len(stubs) > 2 and are_short and np.linalg.matrix_rank(stubs, 1e-3 * abs(stubs).max()) == 1:
        ends[tips, 1] = ends[tips, 0]  # placeholders, all along one axis
    return float((np.ptp(ends, axis=(0, 1)) * np.abs(obj.matrix_world.to_scale())).max())


def go_to(frame):
    whole = math.floor(frame)
    bpy.context.scene.frame_set(whole, subframe=frame - whole)


def planted(points):
    """(samples, bones, 2): which heads and tails stand still near the lowest one."""
    ends = points[:, :, :2]
    low = ends[..., 2] <= ends[..., 2].min(axis=(1, 2), keepdims=True) + 5
    resting = np.zeros_like(low)
    if len(ends) >= 6:
        runs = np.linalg.norm(np.ptp(sliding_window_view(ends, 6, axis=0), axis=-1), axis=-1) < 1
        for offset in range(6):
            resting[offset : offset + len(runs)] |= runs
    return low & resting


class Errors(NamedTuple):
    worst: float
    mean: float
    slide: float  # the worst on planted points
    bone: str
    frame: float
    table: np.ndarray  # (samples, bones), the worst of each bone's points


class View(NamedTuple):
    """What the four points miss. Samples come first in each array."""

    vertices: np.ndarray  # of meshes and props, in percent of rig size
    turns: np.ndarray  # the bones' axes in the world
    bends: np.ndarray  # and in their parents' spaces
    details: np.ndarray  # the small parts' locations and angles


def is_socket(obj):
    """A bare empty on a bone, without keys, that nothing hangs from or aims at."""
    owners = [o for x in bpy.context.scene.objects for o in (x, *(x.pose.bones if x.pose else ()))]
    targets = [getattr(each, "target", None) for owner in owners for each in owner.constraints]
    is_bare = obj.type == "EMPTY" and not (obj.instance_collection or obj.children)
    return is_bare and obj.parent_bone and not obj.animation_data and obj not in targets


def followers(obj):
    """The objects that the armature deforms or carries, but for sockets."""
    found = [obj]
    for leader in found:
        for other in bpy.context.scene.objects:
            leaders = [other.parent, *(getattr(each, "target", None) for each in other.constraints)]
            leaders += [each.object for each in other.modifiers if each.type == "ARMATURE"]
            if leader in leaders and other not in found:
                found.append(other)
    return [other for other in found[1:] if not is_socket(other)]


def vertices(obj):
    """(V, 3) in the world: of the evaluated mesh, or else the object's origin."""
    played, found = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()), np.zeros((1, 3))
    if obj.type == "MESH":
        found = np.empty((len(played.data.vertices), 3), np.float32)
        played.data.vertices.foreach_get("co", found.ravel())
    matrix = np.array(played.matrix_world)
    return found @ matrix[:3, :3].T + matrix[:3, 3]


def _axes(matrices):
    axes = matrices[..., :3, :3]
    return axes / np.maximum(np.linalg.norm(axes, axis=-2, keepdims=True), 1e-20)


def _degrees(first, second):
    chords = np.linalg.norm(first - second, axis=(-2, -1)) / math.sqrt(2)
    return np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1)))


def _angles(bone):
    """The rotation's channels in radians, for the slight turns of a small part."""
    if bone.rotation_mode == "QUATERNION":
        return np.array(bone.rotation_quaternion) * math.copysign(2, bone.rotation_quaternion.w)
    return (*bone.rotation_euler, 0)


def is_stepped(curve):
    return all(key.interpolation == "CONSTANT" for key in curve.keyframe_points[:-1])


def steps_of(obj):
    """The key counts of the curves whose keys all hold for two frames or more."""
    return {
        (curve.data_path, curve.array_index): len(curve.keyframe_points)
        for curve in curves_of(obj)
        if len(curve.keyframe_points) > 1
        and is_stepped(curve)
        and np.ptp(keys_of(curve)[:, 1]) > 0
        and np.diff(keys_of(curve)[:, 0]).min() >= 2
    }


def seam(obj, first, last):
    """For a loop, in percent of rig size: the worst gap, and the worst jump in speed per frame.

    Both are taken from the first bone's head, since a loop may travel.
    """
    step = 0.02
    points = Recording(obj, [first, first + step, last - step, last], halfway=False).points
    jump = (points[1] - points[0] - points[3] + points[2]) / step
    gap = points[3] - points[0]
    return np.linalg.norm(gap - gap[0, 0], axis=-1).max(), np.linalg.norm(jump, axis=-1).max()


class Recording:
    """What an armature plays now, to compare with what it plays later.

    `frames` are scene frames, by default the samples of the active action. `halfway` also records
    the shortest-arc blend of each two neighbouring poses, and the rest of the promise. Where an
    importer made the tails up, give the `size`, and the `tails` in their bones' spaces.
    """

    def __init__(self, obj, frames=None, halfway=True, size=None, tails=None):
        self.obj = obj
        self.frames = samples(curves_of(obj)) if frames is None else np.asarray(frames, float)
        self.halves = (self.frames[:-1] + self.frames[1:]) / 2
        self.bones = [bone.name for bone in measured_bones(obj)]
        go_to(self.frames[0])
        self.size = size or rig_size(obj)
        self.tails = np.array(tails or [(0, bone.length, 0) for bone in measured_bones(obj)])
        self.points = self.play()
        self.planted = planted(self.points)
        self.blends = self._play_blends() if halfway and len(self.halves) else None
        self.view = self.look() if halfway else None
        self.steps = steps_of(obj) if halfway and frames is None else {}

    def play(self, frames=None):
        """The points of the armature as it plays now."""
        return self._points(go_to(frame) for frame in (self.frames if frames is None else frames))

    def look(self):
        """The `View` of the armature as it plays now."""
        bones = [self.obj.pose.bones[name] for name in self.bones]
        small = [bone for bone in bones if bone.name.startswith(SMALL_PARTS)]
        things, found = followers(self.obj), []
        for frame in self.frames:
            go_to(frame)
            poses = np.array([bone.matrix for bone in bones])
            above = np.array([bone.parent.matrix if bone.parent else np.eye(4) for bone in bones])
            found.append((
                np.concatenate([np.zeros((0, 3)), *map(vertices, things)]) * (100 / self.size),
                _axes(np.array(self.obj.matrix_world) @ poses),
                _axes(np.linalg.pinv(above) @ poses),
                np.reshape([(*bone.location, *_angles(bone)) for bone in small], (-1, 7)),
            ))  # fmt: skip
        return View(*map(np.array, zip(*found, strict=True)))

    def shares(self, tolerance):
        """The worst of each measure beyond the four points, as a share of its limit."""
        before, after = self.view, self.look()
        scale = max(self.obj.matrix_world.to_scale())
        finest = [0.001 * self.size / scale] * 3 + [math.radians(2)] * 4
        limits = np.maximum(0.2 * np.ptp(before.details, axis=0), finest)
        errors = {
            "vertices": np.linalg.norm(after.vertices - before.vertices, axis=-1) - ROUNDING,
            "turns": _degrees(after.turns, before.turns) / 6,
            "bends": _degrees(after.bends, before.bends) / 6,
            "details": np.abs(after.details - before.details) / limits,
        }
        shares = {name: float(each.max(initial=0)) / tolerance for name, each in errors.items()}
        # Below 1 %, the source's own 0.05 % would leave too little.
        return shares | {"still": self.drift() / max(tolerance / 10, 0.05 + tolerance / 20)}

    def drift(self):
        """How far a head or tail gets from a place that the source holds for a quarter second."""
        render, worst = bpy.context.scene.render, 0.0
        before, after = self.points[:, :, :2], self.play()[:, :, :2]
        stops = np.searchsorted(self.frames, self.frames + render.fps / render.fps_base / 4) + 1
        for start, stop in enumerate(stops):
            if start + 3 <= stop <= len(self.frames):
                low, high = before[start:stop].min(0), before[start:stop].max(0)
                still = np.linalg.norm(high - low, axis=-1) < 0.1 - ROUNDING
                away = np.linalg.norm(after[start:stop] - (low + high) / 2, axis=-1)
                worst = max(worst, away[:, still].max(initial=0) - ROUNDING)
        return worst

    def errors(self):
        distances = np.linalg.norm(self.play() - self.points, axis=-1)
        table = distances.max(-1)
        row, column = np.unravel_index(table.argmax(), table.shape)
        slide = distances[:, :, :2][self.planted].max(initial=0)
        bone, frame = self.bones[column], self.frames[row]
        return Errors(table.max(), distances.mean(), slide, bone, frame, table)

    def overshoot(self, key_frames):
        """The worst distance from the blends, except between neighbours that are both key poses."""
        keyed = np.isclose(self.frames[:, None], key_frames, rtol=0, atol=1e-3).any(1)
        free = ~(keyed[:-1] & keyed[1:])
        if not free.any():
            return 0.0
        return np.linalg.norm(self.play(self.halves[free]) - self.blends[free], axis=-1).max()

    def _points(self, poses):
        """Read the armature after each step of `poses`."""
        bones = self.obj.pose.bones
        rows = [bones.find(name) for name in self.bones]
        buffer = np.empty((len(bones), 4, 4), np.float32)
        matrices = []
        for _ in poses:
            bones.foreach_get("matrix", buffer.ravel())
            matrices.append(buffer[rows] @ np.array(self.obj.matrix_world).T)
        x, y, z, head = np.moveaxis(np.array(matrices)[..., :3], 2, 0) * (100 / self.size)
        tail = head + x * self.tails[:, :1] + y * self.tails[:, 1:2] + z * self.tails[:, 2:]
        x, z = (2 * v / np.maximum(np.linalg.norm(v, axis=-1)[..., None], 1e-20) for v in (x, z))
        return np.stack([head, tail, head + x, head + z], axis=2)

    def _play_blends(self):
        owners = [self.obj, *self.obj.pose.bones]
        before = [[tuple(getattr(owner, name)) for name in CHANNELS] for owner in owners]
        poses = []
        for frame in self.frames:
            go_to(frame)
            poses.append([_transform(owner) for owner in owners])

        def blended():
            for half, (first, second) in zip(self.halves, pairwise(poses), strict=True):
                go_to(half)
                for owner, a, b in zip(owners, first, second, strict=True):
                    stepped = {name: getattr(owner, name)[:] for name in _stepping(owner, half)}
                    _blend(owner, a, b)
                    for name, held in stepped.items():
                        setattr(owner, name, held)
                bpy.context.view_layer.update()
                yield

        points = self._points(blended())
        for owner, values in zip(owners, before, strict=True):
            for name, value in zip(CHANNELS, values, strict=True):
                setattr(owner, name, value)
        return points


def _has_constant_keys(curve):
    kinds = np.empty(len(curve.keyframe_points), np.int32)
    curve.keyframe_points.foreach_get("interpolation", kinds)
    return not kinds.all()


def _stepping(owner, frame):
    """The properties that a constant key holds at this frame, as a step and not as a sample."""
    data = owner.id_data.animation_data
    for name in CHANNELS if data and data.action else ():
        curve = curves_of(data).find(owner.path_from_id(name))
        if not curve or not _has_constant_keys(curve):
            continue
        points = curve.keyframe_points[:]
        held = [(a.co.x, b.co.x) for a, b in pairwise(points) if a.interpolation == "CONSTANT"]
        is_capture = 2 * sum(end - start < 1.995 for start, end in held) > len(points) - 1
        if any(a < frame < b and (b - a >= 1.995 or not is_capture) for a, b in held):
            yield name


def _transform(owner):
    if owner.rotation_mode == "QUATERNION":
        rotation = owner.rotation_quaternion.normalized()
    elif owner.rotation_mode == "AXIS_ANGLE":
        angle, *axis = owner.rotation_axis_angle
        rotation = Quaternion(axis, angle)
    else:
        rotation = Euler(owner.rotation_euler, owner.rotation_mode).to_quaternion()
    return owner.location.copy(), rotation, owner.scale.copy()


def _blend(owner, first, second):
    owner.location, owner.scale = (first[0] + second[0]) / 2, (first[2] + second[2]) / 2
    rotation = first[1].slerp(second[1], 0.5)
    if owner.rotation_mode == "QUATERNION":
        owner.rotation_quaternion = rotation
    elif owner.rotation_mode == "AXIS_ANGLE":
        owner.rotation_axis_angle = (rotation.angle, *rotation.axis)
    else:
        owner.rotation_euler = rotation.to_euler(owner.rotation_mode, owner.rotation_euler)


def assert_promise(source, key_frames, tolerance=1.0):
    """Check all that a tolerance promises against a `Recording` of the source. Returns `Errors`."""
    errors = source.errors()
    where = f"{errors.bone} is {errors.worst:.4f} % off on frame {errors.frame:g}"
    assert errors.worst <= tolerance + ROUNDING, where
    assert errors.slide <= tolerance / 2 + ROUNDING, f"planted points slide {errors.slide:.4f} %"
    ends = errors.table[[0, -1]].max()
    assert ends <= 10 * ROUNDING, f"the first or last pose is {ends:.4f} % off"
    overshoot = source.overshoot(key_frames)
    assert overshoot <= 2 * tolerance + ROUNDING, f"{overshoot:.4f} % off between samples"
    shares = source.shares(tolerance)
    assert max(shares.values()) <= 1, shares
    for (path, index), count in source.steps.items():
        curve = curves_of(source.obj).find(path, index=index)
        assert is_stepped(curve), f"{path} slides"
        assert len(curve.keyframe_points) <= count, f"{path} has gained keys"
    return errors
