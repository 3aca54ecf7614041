"""Gives a file with root motion the root bone that engines expect.

The root stands upright on the ground, faces where the body does, and carries all other joints.
Its rest is the identity, and so is the armature's node. The other joints stay where Blender plays
them, but lose the object's scale, so their lengths are the file's own.
"""

from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...core.body.facing import left_and_right, leftwards
from ...core.body.travel import EVEN, LEVEL
from ...core.math.rotations import norm
from ...core.model.kinematics import heads_and_tails
from ...core.model.promise import PERCENT
from ...core.model.rig import Skin
from ...core.steps import Array, Steps
from .. import results
from ..playback.transforms import object_space_matrices
from ..subjects.roots import has_root, root_bones
from .parts import holding_bone, is_skinned, parts
from .root_keys import POINTER, level_frames, linear_keys, through
from .takes import Take, rest_matrices, with_joints

ROOT = "root"
NEUTRAL = "neutral_bone"  # Blender's glTF exporter adds it for vertices without weights
STRETCH = "root.scale"  # has an armature's uneven scale, which would shear the bones
QUARTER = np.pi / 2
ASKEW = np.radians(20)  # a rest pose that faces this near to an axis is meant to face along it
SIDEWAYS = 0.5  # a body whose left is less level than this faces nowhere
ABOVE = 0.1  # in rig sizes: a root that is further above the feet is not on the ground
STANDING = 10  # the percentile of the lowest point's heights that counts as the ground
# As shares of the tolerance: how far a root's linear keys may take it from its path.
STRAY, STRAY_WITH_SKIN = 0.25, 0.05


@dataclass(frozen=True)
class AddedBone:
    """The owner of a joint that only the file has."""

    name: str


@dataclass(frozen=True)
class Rooted:
    """One armature's takes with a root. Their first joint stays at the world's origin."""

    takes: list[Take]
    joint: int  # the root's
    stretch: int | None  # the joint below it that has an uneven scale
    rest: Array  # (J, 4, 4), in the world, with the root at the origin and facing -Y
    bases: Array  # (J, 4, 4), each joint's new axes in its own space

    @property
    def owner(self) -> Any:
        return self.takes[0].owners[self.joint]


@dataclass(frozen=True)
class Carrier:
    """What has a take's travel in Blender: a root bone, the armature or a vehicle."""

    placements: Array  # (T, 4, 4), where it takes the armature's rest pose
    origins: Array  # (T, 3)


@dataclass(frozen=True)
class Compass:
    """How to tell which way an armature faces. A heading of 0 faces -Y, with the left along X."""

    axis: int  # the armature's most level one
    to_left: float  # the angle from that axis to the left of the body at rest
    sides: tuple[list[int], list[int]]  # joints on the left and on the right

    def headings(self, carrier: Carrier) -> Array:
        x, y = carrier.placements[:, :2, self.axis].T
        return np.asarray(np.arctan2(y, x) + self.to_left)


def with_root(takes: list[Take]) -> Steps[Rooted | None]:
    """For all takes of one subject, which share the root. None if none has root motion.

    A shared file cannot know whether the others move the rig's root bone, so it counts as moving.
    """
    if takes[0].is_shared:
        lead, root_bone = takes[0], _top_root(takes[0])
        if not (root_bone or (lead.needs_root and lead.subject.is_skeleton)):
            return None
    elif travelling := [take for take in takes if _root_name(take)]:
        lead, root_bone = travelling[0], next(filter(None, map(_root_bone, travelling)), 0)
    else:
        return None
    placement = lead.matrices[0, 0].astype(float)
    lengths = norm(placement[:3, :3])
    is_stretched = bool(np.ptp(lengths) > EVEN * lengths.max())
    names = [NEUTRAL] * (NEUTRAL not in lead.obj.pose.bones) + [STRETCH] * is_stretched
    added = [AddedBone(name) for name in names + [ROOT] * (not root_bone)]
    takes = yield from _with_missing_joints(takes, added)
    owners = takes[0].owners
    root = root_bone or len(owners) - 1
    stretch = owners.index(AddedBone(STRETCH)) if is_stretched else None

    rest = rest_matrices(takes[0]).astype(float)
    rest[0] = np.eye(4)
    rest = placement @ rest
    at_rest = Carrier(placement[None], rest[root, None, :3, 3])
    compass = _compass(lead, rest, at_rest)
    rest = np.linalg.inv(_upright(lead, rest[:, None], at_rest, compass.headings(at_rest))) @ rest
    rest[[0] if root_bone else [0, root]] = np.eye(4)
    bases = np.array([np.eye(4)] * len(owners))
    bases[list(map(is_bone, owners)), :3, :3] /= np.cbrt(np.linalg.det(placement))
    bases[root] = np.linalg.inv(rest[root])

    rooted = []
    for take in takes:
        carrying_bone = (take.is_shared and _root_bone(take)) or root_bone
        carrier = yield from _carrier(take, carrying_bone)
        rooted.append((yield from _on_root(take, root, bases[root], carrier, compass)))
    return Rooted(rooted, root, stretch, rest, bases)


def is_bone(owner: Any) -> bool:
    return not isinstance(owner, bpy.types.Object)


def _top_root(take: Take) -> int:
    """The joint of the rig's topmost root bone, whatever the take does with it, or else 0."""
    if not (take.subject.is_skeleton and has_root(take.obj)):
        return 0
    tops = (bone for bone in take.obj.pose.bones if not bone.parent)
    top = max(tops, key=lambda bone: (bone.name.casefold() == ROOT, len(bone.children_recursive)))
    return take.owners.index(top)


def _root_name(take: Take) -> str:
    """The bone or object that took the clip's travel, or the root bone that had it already."""
    clip = take.clips.get(take.obj) if take.subject.is_skeleton else None
    if not clip:
        return ""
    course = results.course_of(clip)
    return (course and course.root) or _travelling_root(take)


def _travelling_root(take: Take) -> str:
    """The topmost root bone that moves or turns by more than the tolerance, and stays level."""
    if not has_root(take.obj):
        return ""
    for bone in sorted(root_bones(take.obj), key=lambda bone: len(bone.parent_recursive)):
        # Neither a helper beside the root nor a pivot at the hips carries the body on the ground.
        top = [bone, *bone.parent_recursive][-1]
        is_low = (bone.head_local - top.head_local).length <= ABOVE * _span(take.obj)
        if not is_low or 2 * len(bone.children_recursive) < len(take.obj.data.bones):
            continue
        joint = take.owners.index(take.obj.pose.bones[bone.name])
        posed = take.matrices[0, 0] @ take.matrices[joint]
        travel = np.ptp(posed[:, :3, 3], axis=0).max() / take.rig.size
        turn = np.ptp(posed[:, :3, :3], axis=0).max() / norm(posed[0, :3, :3]).max()
        if max(travel, POINTER * turn) > take.options.tolerance * PERCENT:
            return bone.name if _is_level(take, joint) else ""
    return ""


def _span(obj: bpy.types.Object) -> float:
    """The longest side of the box around the bones' heads, in the armature's own space."""
    return float(np.ptp([bone.head_local for bone in obj.data.bones], axis=0).max())


def _is_level(take: Take, joint: int) -> bool:
    ups = (take.matrices[0] @ take.matrices[joint])[:, 2, :3]
    return bool(np.ptp(ups / norm(ups, 1)[:, None], axis=0).max() < LEVEL)


def _root_bone(take: Take) -> int:
    """The joint of the bone that took the travel, or 0 if an object did."""
    name = _root_name(take)
    if name not in take.obj.pose.bones:
        return 0
    joint = take.owners.index(take.obj.pose.bones[name])
    # Hips may have the name of the object that took the travel.
    is_root = _is_level(take, joint) and take.obj.data.bones[name] in root_bones(take.obj)
    return joint if is_root or name not in bpy.data.objects else 0


def _with_missing_joints(takes: list[Take], added: list[AddedBone]) -> Steps[list[Take]]:
    """With joints for what is fixed to the armature or a bone, and last for the added bones.

    Those nodes have to be placed too, since what they hang from gets other axes.
    """
    first, obj = takes[0], takes[0].obj
    others = (part for part in parts(obj) if part not in first.owners and not is_skinned(part))
    fixed = [part for part in others if part.parent in (obj, None) or is_skinned(part.parent)]
    fixed.sort(key=lambda part: part.name)
    played = yield from object_space_matrices([*first.owners, *fixed], first.clips, first.times[:1])
    played[0] = np.eye(4)
    bones = (obj.pose.bones.get(holding_bone(part, obj), obj) for part in fixed)
    holders = [first.owners.index(bone) for bone in bones]
    grips = np.linalg.pinv(played[holders]) @ played[len(first.owners) :]

    extended = []
    for take in takes:
        local = take.matrices.copy()
        local[0] = np.eye(4)
        matrices = np.concatenate([take.matrices, local[holders] @ grips, local[[0] * len(added)]])
        extended.append(
            replace(
                take,
                owners=[*take.owners, *fixed, *added],
                rig=with_joints(take.rig, [*fixed, *added]),
                animated=np.pad(take.animated, (0, len(fixed) + len(added))),
                matrices=matrices,
            )
        )
    return extended


def _carrier(take: Take, root_bone: int) -> Steps[Carrier]:
    placements, name = take.matrices[0].astype(float), _root_name(take)
    vehicle = bpy.data.objects.get(name) if name and not _root_bone(take) else None
    if vehicle and vehicle != take.obj:
        [ridden] = yield from object_space_matrices([vehicle], take.clips, take.times)
        return Carrier(ridden @ np.linalg.pinv(ridden[0]) @ placements[0], ridden[:, :3, 3])
    if root_bone:
        posed = placements @ take.matrices[root_bone]
        bone_rest = take.owners[root_bone].bone.matrix_local
        return Carrier(posed @ np.linalg.inv(bone_rest), posed[:, :3, 3])
    return Carrier(placements, placements[:, :3, 3])


def _compass(take: Take, rest: Array, at_rest: Carrier) -> Compass:
    """`rest` holds (J, 4, 4) world matrices. A body without sides has its left along the axis."""
    axes = at_rest.placements[0, :3, :3]
    axis = int(np.abs(axes[2] / norm(axes)).round(2).argmin())
    bones = take.rig.subset(np.arange(1 + len(take.obj.pose.bones)))
    sides = left_and_right(bones, _in_rig_sizes(take, _in_world(take)[: len(bones)]))
    [left] = leftwards(_in_rig_sizes(take, rest[:, None]), *sides)
    angle = float(np.angle(left / complex(*axes[:2, axis]))) if abs(left) > SIDEWAYS else 0.0
    square = QUARTER * round(angle / QUARTER)
    return Compass(axis, square if abs(angle - square) < ASKEW else angle, sides)


def _on_root(
    take: Take, root: int, basis: Array, carrier: Carrier, compass: Compass
) -> Steps[Take]:
    """The take in the world's space, with the root upright at its carrier."""
    world, has_skin = _in_world(take), root in take.rig.skin.joints
    if has_skin:  # that would be left behind if the root took another path
        frames = world[root] @ basis
    else:
        headings = compass.headings(carrier)
        if _root_name(take):
            lefts = leftwards(_in_rig_sizes(take, world), *compass.sides)
            headings += _quarter_turns(take, lefts, headings)
        frames = _upright(take, world, carrier, headings)
    if take.interpolation == "LINEAR":
        keys = yield from linear_keys(take, frames, STRAY_WITH_SKIN if has_skin else STRAY)
        frames = frames if has_skin else through(frames, take.times, keys)
        take = replace(take, root_keys=take.times[keys])
    world[0], world[root] = np.eye(4), frames @ np.linalg.inv(basis)
    return _with_measured_root(replace(take, matrices=world), root, basis)


def _quarter_turns(take: Take, lefts: Array, headings: Array) -> float:
    """The right angles between a carrier and the body. Extraction adds them against gimbal lock.

    Whole right angles keep a straight walk on the root's axis. A body that turns while its root
    does not is measured where it starts.
    """
    relative, course = lefts * np.exp(-1j * headings), results.course_of(take.clips[take.obj])
    follows_body = np.ptp(np.unwrap(headings)) > LEVEL or (course and course.is_loop)
    left = relative.mean() if follows_body else relative[0]
    return QUARTER * round(float(np.angle(left)) / QUARTER) if left else 0.0


def _upright(take: Take, world: Array, carrier: Carrier, headings: Array) -> Array:
    """(T, 4, 4): level frames with these headings, at the carrier or on the ground below it."""
    size, bones = take.rig.size, np.flatnonzero(take.rig.measured)
    ends = heads_and_tails(_in_rig_sizes(take, world[bones]), take.rig.tails[bones])
    drop = np.percentile(ends[:, :, 2].min((0, 1)) * size - carrier.origins[:, 2], STANDING)
    frames = level_frames(headings, carrier.origins)
    if drop < -ABOVE * size:
        to_floor = -carrier.origins[0, 2]
        frames[:, 2, 3] += to_floor if abs(to_floor - drop) < ABOVE * size else drop
    return frames


def _with_measured_root(take: Take, root: int, basis: Array) -> Take:
    """With points on the root, or the fit would let it stray while the hips make up for it."""
    skin, reach = take.rig.skin, POINTER * take.rig.size
    places = np.array([(0, 0, 0), (0, -reach, 0), (0, reach, 0)]) @ basis[:3, :3].T
    skin = Skin(
        np.append(skin.joints, [root] * len(places)),
        np.concatenate([skin.places, places]),
        np.append(skin.shares, np.ones(len(places))),
    )
    animated = take.animated.copy()
    animated[[0, root]] = False, not take.only
    return replace(take, rig=replace(take.rig, skin=skin), animated=animated)


def _in_world(take: Take) -> Array:
    """(J, T, 4, 4), in double precision, so that a long way adds no noise to the local poses."""
    placements = take.matrices[0].astype(float)
    return np.concatenate([placements[None], placements @ take.matrices[1:]])


def _in_rig_sizes(take: Take, world: Array) -> Array:
    """(J, 4, 3, T) transforms from (J, T, 4, 4) matrices."""
    return np.asarray(world[:, :, :3].transpose(0, 3, 2, 1) / take.rig.size)
