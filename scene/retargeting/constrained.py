"""Any rig with constraints. Its controls are worked out from those, and by nudging."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import bpy
import numpy as np

from ...core.body.humanoid import Humanoid, Limb
from ...core.errors import KeyposeError
from ...core.filters.retarget.control_values import POSING, control_values
from ...core.filters.retarget.linkage import (
    IkLimb,
    LimbBones,
    Mechanism,
    Solver,
    find_linkage,
    ik_limbs,
    ik_shares,
    prebent,
)
from ...core.filters.retarget.soles import toe_of
from ...core.math.rotations import TINY, norm
from ...core.model.kinematics import HEAD, Kinematics
from ...core.model.motion import Motion
from ...core.model.rig import Rig
from ...core.steps import Array, Steps
from ..playback.proxy_rig import value_at
from ..subjects import inputs, joints
from ..subjects.subject import CUSTOM
from .characters import BakedValues, Character
from .constrained_player import ControlPlayer, in_own_space, is_limit
from .constrained_skeleton import is_automatic, skeleton_of
from .outline import with_outline

ASTRAY = np.radians(25)  # a limb whose bones miss their directions by more is not under control
LEG_WEIGHT = 2  # where one switch serves all limbs, the legs get their way
WIDEST_SWITCH = 100  # a property with a wider range has not been given one
NO_CONTROL = (
    'No control of "{}" moves its left arm',
    'No control of "{}" moves its right arm',
    'No control of "{}" moves its left leg',
    'No control of "{}" moves its right leg',
)


class Constrained(Character):
    @classmethod
    def find(cls, obj: bpy.types.Object) -> Self | None:
        constraints = (link for bone in obj.pose.bones for link in bone.constraints)
        return (
            cls(obj) if any(link.enabled and not is_limit(link) for link in constraints) else None
        )

    def skeleton(self) -> Rig:
        return with_outline(skeleton_of(self.obj), self.obj)

    def curves_by_object(
        self, motion: Motion, roles: Humanoid, ik: str
    ) -> Steps[dict[bpy.types.Object, BakedValues]]:
        yield POSING
        player = ControlPlayer(self.obj)
        rest, mechanism = player.rest(), _mechanism(player)
        in_rig = [0, *(player.rig.names.index(name, 1) for name in motion.rig.names[1:])]
        limbs = [_limb_bones(limb, limb in roles.legs, in_rig) for limb in roles.arms + roles.legs]
        yield POSING
        spanned = ik_limbs(rest, mechanism, limbs, partial(player, switches={}))
        plain = replace(motion, rig=in_own_space(motion.rig, self.obj))
        wanted = np.zeros((len(player.rig), 4, 3, len(motion.times)), np.float32)
        wanted[in_rig] = Kinematics(plain.rig).of(plain).world
        switches = yield from _switches(player, prebent(rest, spanned, wanted), spanned, ik)
        play = partial(player, switches=switches)
        shares = ik_shares(prebent(rest, spanned, wanted), spanned, play)
        driven = {
            limb.bones: limb for limb, share in zip(spanned, shares, strict=True) if share > 0.5
        }
        parents = _posed_bones(self.obj, motion, roles, in_rig)
        yield POSING
        ik_driven = list(driven.values())
        linkage = find_linkage(
            prebent(rest, ik_driven, wanted), mechanism, parents, limbs, ik_driven, play
        )
        if in_rig[roles.hips] not in linkage.movers:
            raise KeyposeError('No control of "{}" moves its hips', self.obj.name)

        controls, heads = yield from control_values(linkage, wanted, motion.times, play)
        for limb, message in zip(limbs, NO_CONTROL, strict=True):
            if _direction_error(limb, heads, wanted[:, HEAD]) > ASTRAY:
                raise KeyposeError(message, self.obj.name)

        curves = {self.obj: {(path, 0): np.array([value]) for path, value in switches.items()}}
        keyed = player.properties(controls)[controls.components, controls.joints]
        channels = zip(controls.joints, controls.components, keyed, strict=True)
        for joint, component, values in channels:
            owner = player.owners[joint]
            curves.setdefault(owner.id_data, {})[joints.path_of(owner, component)] = values
        return curves


def _limb_bones(limb: Limb, is_leg: bool, in_rig: list[int]) -> LimbBones:
    toe = toe_of(limb) if is_leg else None
    upper, lower, end = in_rig[limb.upper], in_rig[limb.lower], in_rig[limb.end]
    return LimbBones(upper, lower, end, None if toe is None else in_rig[toe], is_leg)


def _posed_bones(
    obj: bpy.types.Object, motion: Motion, roles: Humanoid, in_rig: list[int]
) -> dict[int, int | None]:
    """The bones that the motion turns, from the hips outwards, each with the next one above it."""
    rig, limbs = motion.rig, roles.arms + roles.legs
    posed = set(motion.joints[motion.is_rotation].tolist())
    posed |= {joint for limb in limbs for joint in (limb.upper, limb.lower, limb.end)}
    posed -= set(np.flatnonzero(rig.subtree[:, roles.hips]).tolist())
    twists = (joint for limb in limbs for joint in limb.upper_twists + limb.lower_twists)
    posed -= {joint for joint in twists if is_automatic(obj.pose.bones[rig.names[joint]])}
    parents: dict[int, int | None] = {in_rig[roles.hips]: None}
    for joint in sorted(posed):
        above = [other for other in posed if other != joint and rig.subtree[other, joint]]
        parents[in_rig[joint]] = in_rig[max(above, default=roles.hips)]
    return parents


def _direction_error(limb: LimbBones, played: Array, wanted: Array) -> float:
    """In radians: the larger mean error of the limb's two bones, from (J, 3, T) heads."""
    corners = [limb.upper, limb.lower, limb.end]
    links, goals = np.diff(played[corners], axis=0), np.diff(wanted[corners], axis=0)
    cosines = (links * goals).sum(1) / (norm(links, 1) * norm(goals, 1) + TINY)
    return float(np.arccos(cosines.clip(-1, 1)).mean(1).max())


def _mechanism(player: ControlPlayer) -> Mechanism:
    owners = player.owners
    ranks = {joint: _rank(owners[joint]) for joint in range(1, len(owners))}
    ranked = sorted(ranks, key=ranks.__getitem__)
    movable = [j for j in ranked if not (player.rig.connected[j] or any(owners[j].lock_location))]
    turnable = [joint for joint in ranked if not all(owners[joint].lock_rotation)]
    return Mechanism(movable, turnable, list(_solvers(player)), ranks)


def _rank(owner: bpy.types.PoseBone | bpy.types.Object) -> tuple[bool, ...]:
    """The signs that it is no control, the strongest first."""
    if isinstance(owner, bpy.types.Object):
        return ()
    collections = owner.bone.collections
    is_hidden = bool(collections) and not any(group.is_visible for group in collections)
    return not owner.custom_shape, is_hidden, bool(owner.constraints), owner.bone.use_deform


def _solvers(player: ControlPlayer) -> Iterator[Solver]:
    obj, numbers = player.obj, {owner: joint for joint, owner in enumerate(player.owners)}

    def joint_of(target: bpy.types.Object | None, bone: str) -> int | None:
        return numbers.get(obj.pose.bones.get(bone) if target == obj else target)

    for bone in obj.pose.bones:
        # Some rigs switch between a solver with a pole and one without. The last one counts.
        solvers = (link for link in bone.constraints if link.type == "IK")
        for link in sorted(solvers, key=lambda link: link.enabled):
            chain = [bone, *bone.parent_recursive][not link.use_tail :][: link.chain_count or None]
            if chain and (target := joint_of(link.target, link.subtarget)):
                tip = np.array([0, chain[0].bone.length, 0])
                pole = joint_of(link.pole_target, link.pole_subtarget)
                inherits = chain[-1].bone.use_inherit_rotation
                yield Solver(numbers[chain[-1]], numbers[chain[0]], tip, target, pole, inherits)


def _switches(
    player: ControlPlayer, rest: Motion, limbs: list[IkLimb], ik: str
) -> Steps[dict[str, float]]:
    """By data path: the values of the IK/FK switches that come nearest to `ik`."""
    is_leg = np.array([limb.bones.is_leg for limb in limbs])
    wanted = {"ALL": 1, "LEGS": is_leg, "NONE": 0}[ik]
    switches: dict[str, float] = {}
    for path in _settings(player.obj) if limbs else ():
        yield POSING
        ends = _ends(player.obj, path)
        plays = (partial(player, switches=switches | {path: value}) for value in ends)
        shares = np.array([ik_shares(rest, limbs, play) for play in plays])
        if np.ptp(shares, axis=0).max() > 0.5:
            misses = np.abs(shares - wanted) @ np.where(is_leg, LEG_WEIGHT, 1)
            switches[path] = ends[misses.argmin()]
    return switches


def _settings(obj: bpy.types.Object) -> list[str]:
    """The paths of the armature's custom properties that drivers read and none sets."""
    drivers = inputs.drivers(obj)
    targets = (variable.targets[0] for curve in drivers for variable in curve.driver.variables)
    paths = {target.data_path for target in targets if target.id == obj}
    paths -= {curve.data_path for curve in drivers}
    return sorted(path for path in paths if CUSTOM.fullmatch(path) and _is_number(obj, path))


def _is_number(obj: bpy.types.Object, path: str) -> bool:
    return isinstance(value_at(obj, path, 0), int | float)


def _ends(obj: bpy.types.Object, path: str) -> tuple[float, float]:
    """The least and the greatest value of a custom property."""
    prefix, name = CUSTOM.findall(path)[0]
    owner = obj.path_resolve(prefix) if prefix else obj
    limits = owner.id_properties_ui(bpy.utils.unescape_identifier(name)).as_dict()
    least, greatest = limits.get("min", 0), limits.get("max", 1)
    return (least, greatest) if greatest - least <= WIDEST_SWITCH else (0, 1)
