"""The values of Rigify's controls that play a motion of its skeleton, solved without playback.

With the switches set as they are here, each control is carried rigidly by one bone of the skeleton
or by the root. All is in the armature's space.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np

from ...core.filters.retarget.pivot_spine import PivotSpine
from ...core.filters.retarget.poles import poles, swivels
from ...core.filters.retarget.steadying import low_passed_turns, steadied, steadied_turns
from ...core.math import rotations
from ...core.math.rotations import conjugate, cross, multiply, norm, rotated, slerp
from ...core.model.kinematics import AXES, HEAD, Kinematics
from ...core.model.motion import Motion
from ...core.model.rest import identity_values
from ...core.model.rig import LOCATION, ROTATION
from ...core.steps import Array
from ..subjects import joints
from .characters import BakedValues
from .rigify_bones import Bone, Head, RigifyLimb, Spine, control_of, parent_choices

IK, FK = 0, 1  # values of `IK_FK`
# How far a foot may leave the motion to be steady: its ball in leg lengths, and its rotation.
BALL_TREMOR, FOOT_TREMOR = 0.01, np.radians(4)


@dataclass(frozen=True)
class Move:
    """The rigid transform that takes a bone from its rest to its pose."""

    turn: Array  # (4, T)
    shift: Array  # (3, T)

    @classmethod
    def of(cls, bone: Bone, turn: Array, head: Array) -> "Move":
        return cls(turn, head - rotated(turn, _head(bone)))

    def head(self, bone: Bone) -> Array:
        """Where it takes the head of this bone, or of any that it carries."""
        return np.asarray(rotated(self.turn, _head(bone)) + self.shift)


class Controls:
    """Solves from the pelvis outwards, so that each control makes up for those before it."""

    def __init__(self, obj: bpy.types.Object, motion: Motion) -> None:
        self.curves: BakedValues = {}
        self._rate = motion.rate
        rig, count = motion.rig, len(motion.times)
        bones = [None, *(obj.pose.bones[name] for name in rig.names[1:])]
        self._parents = {bones[joint]: bones[rig.parents[joint]] for joint in range(1, len(rig))}
        self._animated = {bones[joint] for joint in motion.joints}
        self._rest = Move(np.tile([[1.0], [0], [0], [0]], count), np.zeros((3, count)))
        self._wanted = {
            bone: Move.of(bone, _turn(bone, transform[AXES]), transform[HEAD])
            for bone, transform in zip(bones[1:], _in_armature(motion)[1:], strict=True)
        }
        self._reached: dict[Bone | None, Move] = {None: self._rest}
        self._ik_ends: set[Bone] = set()

    def steady_foot(self, foot: Bone, toe: Bone | None, leg_length: float) -> None:
        """Take the tremor out of the wanted motion, about the ball, on which a foot pivots."""
        wanted, ball = self._wanted[foot], toe or foot
        turn = steadied_turns(wanted.turn, FOOT_TREMOR, self._rate)
        place = steadied(wanted.head(ball), BALL_TREMOR * leg_length, self._rate)
        self._wanted[foot] = Move.of(ball, turn, place)
        if toe:
            bend = multiply(conjugate(wanted.turn), self._wanted[toe].turn)
            bend = low_passed_turns(bend, self._rate)
            self._wanted[toe] = Move.of(toe, multiply(turn, bend), place)

    def solve(
        self,
        spine: Spine,
        head: Head | None,
        limbs: Sequence[RigifyLimb],
        ik_limbs: Sequence[RigifyLimb],
    ) -> None:
        starts = {limb.originals[0]: limb for limb in limbs}
        for bone in self._parents:
            if bone in self._reached:
                continue
            if bone == spine.originals[0]:
                self._spine(spine)
            elif bone in starts:
                self._limb(starts[bone], starts[bone] in ik_limbs)
            elif head and bone in (neck := self._neck(spine, head)):
                self._head(spine, head, neck)
            else:
                self._fk(bone, self._wanted[bone].turn)

    def _spine(self, spine: Spine) -> None:
        bones = spine.originals
        model = PivotSpine(np.diff([bone.bone.head_local for bone in bones], axis=0), spine.pivot)
        pelvis, chest = self._wanted[bones[0]], self._wanted[bones[-1]]
        base = pelvis.head(bones[0])
        torso = model.torso(pelvis.turn, chest.turn, chest.head(bones[-1]) - base)
        turns = model.turns(torso, pelvis.turn, chest.turn)
        heads = base + model.heads(turns)
        # Originals hang from tweaks. The pivot's turns half way, and lower ones lag by a bone.
        below, above = turns[: spine.pivot], turns[spine.pivot :]
        tweaks = [below[0], *below[:-1], slerp(below[-1], above[0], 0.5), *above[1:]]
        self._reached |= zip(bones, map(Move.of, bones, tweaks, heads), strict=True)

        moved = Move.of(bones[spine.pivot], torso, heads[spine.pivot])
        self._parent_to(spine.torso, spine.torso, "torso_parent", None)
        self._place(spine.torso, self._rest, moved.head(spine.torso))
        self._rotate(spine.torso, self._rest.turn, torso)
        self._rotate(spine.hips, torso, pelvis.turn)
        self._rotate(spine.chest, torso, chest.turn)

    def _neck(self, spine: Spine, head: Head) -> list[Bone]:
        """The neck's bones from below, and the head."""
        bones = [head.original]
        while head.neck and (parent := self._parents[bones[0]]) not in (None, *spine.originals):
            bones.insert(0, parent)
            if (parent.bone.head_local - head.neck.bone.head_local).length < parent.length / 100:
                break
        return bones

    def _head(self, spine: Spine, head: Head, bones: list[Bone]) -> None:
        # At a fraction, these blend two rotations and flip where those are half a turn apart.
        for holder in (spine.torso, head.control, head.neck):
            if holder:
                self._switch(holder, neck_follow=1, head_follow=1)
        carrier, wanted = self._reached[self._parents[bones[0]]], self._wanted[head.original]
        if head.neck:
            base = self._wanted[bones[0]]
            chord = wanted.head(head.original) - base.head(bones[0])
            turn = _aimed(base.turn, _head(head.original) - _head(bones[0]), chord)
            self._rotate(head.neck, carrier.turn, turn)
            carrier = Move.of(bones[0], turn, carrier.head(bones[0]))
            self._reached |= dict.fromkeys(bones, carrier)
        self._rotate(head.control, carrier.turn, wanted.turn)
        self._reached[bones[-1]] = Move.of(bones[-1], wanted.turn, carrier.head(bones[-1]))

    def _limb(self, limb: RigifyLimb, uses_ik: bool) -> None:
        self._switch(limb.switches, IK_FK=IK if uses_ik else FK, FK_limb_follow=0)
        if uses_ik:
            self._ik(limb)
            return
        upper, lower, end = limb.originals
        upper_turn, link = self._wanted[upper].turn, _head(end) - _head(lower)
        self._fk(upper, upper_turn)
        # Rigify spreads the twist of a hand or foot along the lower bone, but not that bone's own.
        self._fk(lower, _aimed(upper_turn, link, rotated(self._wanted[lower].turn, link)))
        self._fk(end, self._wanted[end].turn)

    def _ik(self, limb: RigifyLimb) -> None:
        upper, lower, end = limb.originals
        self._switch(limb.switches, IK_Stretch=0, pole_vector=1)
        self._reached |= {bone: self._wanted[bone] for bone in limb.originals}
        self._ik_ends.add(end)
        self._parent_to(limb.target, limb.switches, "IK_parent", None)
        self._place(limb.target, self._rest, self._wanted[end].head(limb.target))
        self._rotate(limb.target, self._rest.turn, self._wanted[end].turn)

        hinge, aim = _hinge_and_aim(limb)
        root = self._reached[self._parents[upper]].head(upper)
        middle, tip = self._wanted[lower].head(lower), self._wanted[end].head(end)
        links = _head(lower) - _head(upper), _head(end) - _head(lower)
        swivel = swivels(*links, hinge, aim, norm(tip - root))
        places = poles(root, middle, tip, rotated(self._wanted[upper].turn, hinge), swivel)
        carrier = self._parent_to(limb.pole, limb.switches, "pole_parent", self._parents[upper])
        self._place(limb.pole, carrier, places)

    def _fk(self, bone: Bone, turn: Array) -> None:
        """A bone that the motion leaves alone, or that has no control, follows its parent."""
        parent = self._parents[bone]
        carrier = self._reached[parent]
        control = control_of(bone, parent in self._ik_ends) if bone in self._animated else None
        self._reached[bone] = Move.of(bone, turn, carrier.head(bone)) if control else carrier
        if control:
            self._rotate(control, carrier.turn, turn)

    def _parent_to(self, control: Bone, holder: Bone, switch: str, parent: Bone | None) -> Move:
        """Switch to this parent if it is offered, or else to the root. Gives the parent's move."""
        choices = parent_choices(control)
        if parent and parent.name in choices:
            self._switch(holder, **{switch: choices.index(parent.name)})
            return self._reached[parent]
        self._switch(holder, **{switch: choices.index("root") if "root" in choices else 0})
        return self._rest

    def _switch(self, holder: Bone, **values: int) -> None:
        for name in values.keys() & holder.keys():
            self.curves[f'{holder.path_from_id()}["{name}"]', 0] = np.array([float(values[name])])

    def _place(self, control: Bone, carrier: Move, head: Array) -> None:
        shift = rotated(conjugate(carrier.turn), head - carrier.head(control))
        axes_of = control if control.bone.use_local_location else control.parent
        self._key(control, LOCATION.start, _axes(axes_of) @ shift if axes_of else shift)

    def _rotate(self, control: Bone, carrier: Array, turn: Array) -> None:
        local = multiply(conjugate(carrier), turn)
        local[1:] = _axes(control) @ local[1:]
        mode = control.rotation_mode
        values = rotations.from_quaternion(
            mode, local, identity_values(mode)[ROTATION, None] + 0 * local
        )
        values = rotations.continuous(mode, values)
        self._key(control, ROTATION.start, values[:3] if rotations.is_euler(mode) else values)

    def _key(self, control: Bone, first: int, rows: Array) -> None:
        for component, values in enumerate(rows, first):
            self.curves[joints.path_of(control, component)] = values


def _in_armature(motion: Motion) -> Array:
    """(J, 4, 3, T): the skeleton's transforms without the object's."""
    pose = motion.pose(motion.values)
    pose[: len(motion.rig.still), 0] = identity_values(motion.rig.modes[0])[:, None]
    identity = np.eye(4, 3, dtype=np.float32)[..., None]
    return Kinematics(motion.rig)(pose, identity).world.astype(float)


def _head(bone: Bone) -> Array:
    return np.array(bone.bone.head_local)[:, None]


def _axes(bone: Bone) -> Array:
    """(3, 3): its axes at rest, one in each row."""
    return np.array(bone.bone.matrix_local)[:3, :3].T


def _turn(bone: Bone, axes: Array) -> Array:
    """The rotation that takes its rest axes to these."""
    rest = rotations.from_matrix(_axes(bone)[..., None])
    return multiply(rotations.from_matrix(axes), conjugate(rest))


def _aimed(turn: Array, link: Array, direction: Array) -> Array:
    """The turn, and then the shortest arc that makes a vector of the rest pose point this way."""
    start = rotated(turn, link)
    arc = np.vstack(
        [norm(start) * norm(direction) + (start * direction).sum(0), cross(start, direction)]
    )
    return multiply(rotations.to_quaternion(rotations.QUATERNION, arc), turn)


def _hinge_and_aim(limb: RigifyLimb) -> tuple[Array, Array]:
    """At rest: the axis of the bend, and the upper bone's axis that faces the pole."""
    upper, lower, end = limb.originals
    hinge = _axes(limb.solved)[2 if limb.solved.lock_ik_x else 0, :, None]
    forward = cross(_head(end) - _head(upper), hinge)
    hinge = hinge * np.copysign(1, (forward * (_head(limb.pole) - _head(lower))).sum())
    angle = limb.solver.pole_angle
    aim = np.array([np.cos(angle), 0, np.sin(angle)]) @ _axes(limb.solved.parent)
    return hinge, aim[:, None]
