"""The bones of a rig that only ride on another, such as a face with no keys on a moving head.

This is constant propagation on the graph of parents, constraints and drivers. A bone is a rider
if nothing of its own changes, and all that it reads rides on the same bone, its anchor. Then one
fixed transform from the anchor gives its pose, and Blender need not evaluate it.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import bpy
import numpy as np

from ...core.steps import Array
from ..subjects import inputs
from ..subjects.subject import CUSTOM

CONSTRAINT = re.compile(r'.*?\.constraints\[("(?:[^"\\]|\\.)*"\])?')
COMPONENT = re.compile(r"(\.[wxyz]|\[\d+\])$")
OWN_VALUES = (".location", ".rotation_euler", ".rotation_quaternion", ".scale")
# In world space, these give the same relative pose however all their inputs are moved together.
EQUIVARIANT = {"ARMATURE", "COPY_SCALE", "COPY_TRANSFORMS", "DAMPED_TRACK", "LOCKED_TRACK"}
EQUIVARIANT |= {"STRETCH_TO"}
BY_AXIS = {"COPY_LOCATION", "COPY_ROTATION"}  # so do these, if they copy all axes as they are
LOCAL_ONLY = {"LIMIT_LOCATION", "LIMIT_ROTATION", "LIMIT_SCALE", "TRANSFORM"}
GLOBAL, LOCAL = {"WORLD", "POSE"}, {"LOCAL", "LOCAL_OWNER_ORIENT"}


@dataclass
class Node:
    """What one bone's pose depends on. Bones go by name, and "" is the object."""

    parent: str
    leader: str  # its parent, or the bone that a constraint puts in the parent's place
    is_steady: bool = True  # it moves with its inputs, and in no other way
    is_affine: bool = True  # it also follows its leader's changes of scale exactly
    is_bare: bool = True  # no constraint or driver acts on it
    reads: set[str] = field(default_factory=set)  # the bones whose world transforms it reads
    reads_locally: set[str] = field(default_factory=set)  # and those whose own values it reads
    needs: set[str] = field(default_factory=set)  # further bones that must exist for it to play


class Dependencies:
    def __init__(
        self, obj: bpy.types.Object, changing: Collection[str], settled: dict[int, set[str]]
    ) -> None:
        """`changing` are the animated paths. `settled` are `ProxyRig.settled_drivers`."""
        self._obj = obj
        drivers = inputs.drivers(obj, obj.data)
        self._changing = set(changing)
        self._driven = {curve.data_path for curve in drivers}
        # The paths whose values may differ from those that the rig shows now.
        unknown = self._changing | {
            curve.data_path
            for number, curve in enumerate(drivers)
            if number not in settled or settled[number] & self._changing
        }
        self._unsettled = {match[0] for match in map(CONSTRAINT.match, unknown) if match}
        self.nodes = {bone.name: self._node(bone) for bone in obj.pose.bones}
        self.nodes[""] = Node("", "", is_steady=False)
        for bone in obj.pose.bones:
            for solver in (link for link in bone.constraints if link.type in {"IK", "SPLINE_IK"}):
                skipped = not getattr(solver, "use_tail", True)
                length = solver.chain_count + skipped if solver.chain_count else None
                for link in [bone, *bone.parent_recursive][:length]:
                    self.nodes[link.name].is_steady = False
        for path in self._changing:
            self._owner(path).is_steady = False
        for curve in drivers:
            self._add_driver(curve)
        for node in self.nodes.values():
            self._resolve_local_reads(node)

    def anchors(self, names: list[str], moving: Array) -> tuple[Array, Array]:
        """(J,): each named joint's anchor or itself, and whether it follows that one's scale too.

        The (J,) `moving` joints ride on nothing.
        """
        numbers = {name: number for number, name in enumerate(names)}
        nodes, joints = [self.nodes[name] for name in names], np.arange(len(names))
        leaders = np.array([numbers[node.leader] for node in nodes])
        follows = np.array([node.is_steady for node in nodes]) & ~moving
        edges = [
            (joint, numbers[name], name in node.reads_locally)
            for joint, node in enumerate(nodes)
            for name in {node.leader} | node.reads | node.reads_locally
        ]
        readers, sources, is_local = np.array(edges).T
        while True:
            anchors = np.where(follows, leaders, joints)
            is_affine = np.array([node.is_affine for node in nodes]) | ~follows
            for _ in range(len(names).bit_length()):  # pointer jumping
                anchors, is_affine = anchors[anchors], is_affine & is_affine[anchors]
            is_loose = (anchors[readers] != anchors[sources]) | (is_local > follows[sources])
            failing = follows[anchors]  # a cycle of leaders has no anchor
            failing[readers[is_loose]] = True
            if not (failing & follows).any():
                return anchors, is_affine
            follows &= ~failing

    def needed_by(self, names: Collection[str]) -> set[str]:
        """These bones, and all that Blender must have to play them."""
        needed, waiting = set(names), list(names)
        while waiting:
            node = self.nodes[waiting.pop()]
            fresh = ({node.leader} | node.reads | node.reads_locally | node.needs) - needed
            needed |= fresh
            waiting += fresh
        return needed

    def _resolve_local_reads(self, node: Node) -> None:
        """A bare, steady bone's own values are constants. Another's are relative to its parent."""
        for name in sorted(node.reads_locally):
            source = self.nodes[name]
            if source.is_bare and source.is_steady:
                node.reads_locally.remove(name)
                node.needs.add(name)
            else:
                node.reads.add(source.parent)

    def _owner(self, path: str) -> Node:
        return self.nodes.get(inputs.bone_in(path) or "", self.nodes[""])

    def _is_fixed(self, constraint: bpy.types.Constraint) -> bool:
        """Whether none of its properties can differ from what it shows now."""
        path = constraint.path_from_id()
        # A path may also give a constraint by its number, which could be any of the bone's.
        return self._unsettled.isdisjoint(
            {path, path.rpartition(".constraints[")[0] + ".constraints["}
        )

    def _node(self, bone: bpy.types.PoseBone) -> Node:
        parent, rest = bone.parent.name if bone.parent else "", bone.bone
        node = Node(parent, parent, is_affine=rest.inherit_scale == "FULL", needs={parent})
        if not rest.use_inherit_rotation:
            node.reads.add("")
        for constraint in bone.constraints:
            is_fixed = self._is_fixed(constraint)
            if is_fixed and (constraint.mute or constraint.influence == 0):
                node.needs.update(name for _, name in self._targets(constraint) if name is not None)
            else:
                self._add_constraint(node, constraint, is_fixed)
        return node

    def _targets(self, constraint: bpy.types.Constraint) -> Iterator[tuple[float, str | None]]:
        """The weight and the bone of each target. Outside the rig, the bone is None."""
        for link in (constraint, *getattr(constraint, "targets", ())):
            for pointer, subtarget in inputs.POINTERS.items():
                if target := getattr(link, pointer, None):
                    name = getattr(link, subtarget, "")
                    is_inside = target == self._obj and (not name or name in target.pose.bones)
                    yield 1 if link == constraint else link.weight, name if is_inside else None

    def _add_constraint(self, node: Node, constraint: bpy.types.Constraint, is_fixed: bool) -> None:
        targets, node.is_bare = set[str](), False
        for weight, name in self._targets(constraint):
            if name is None:
                node.is_steady = False
            else:
                (node.needs if is_fixed and weight == 0 else targets).add(name)
        bones = self._obj.data.bones
        is_armature = constraint.type == "ARMATURE"
        if is_armature or getattr(constraint, "use_bbone_shape", False):
            for bendy in [bones[n] for n in targets if n and bones[n].bbone_segments > 1]:
                shaping = filter(None, (bendy.parent, *inputs.with_handles(bendy)))
                names = {bone.name for bone in shaping}
                node.reads, node.reads_locally = node.reads | names, node.reads_locally | names

        spaces = {constraint.owner_space, *([constraint.target_space] if targets else [])}
        is_whole = is_fixed and constraint.influence == 1 and len(targets) == 1 and spaces <= GLOBAL
        if is_whole and _replaces_pose(constraint) and not node.reads_locally:
            node.needs |= node.reads | {node.leader}
            node.leader, node.reads, node.is_affine = targets.pop(), set(), True
        elif is_whole and is_armature and not node.leader and not node.reads:
            node.leader, node.is_affine = targets.pop(), False
        else:
            node.is_affine = False
            node.is_steady &= _is_equivariant(constraint, spaces)
            if spaces <= GLOBAL:
                node.reads |= targets
            else:
                node.reads.add(node.parent)
                node.reads_locally |= targets

    def _add_driver(self, curve: bpy.types.FCurve) -> None:
        node, driver = self._owner(curve.data_path), curve.driver
        node.is_bare = False
        node.is_steady &= not (driver.type == "SCRIPTED" and "frame" in driver.expression)
        for variable in driver.variables:
            for target in variable.targets:
                is_property = variable.type == "SINGLE_PROP"
                name = (
                    inputs.bone_in(target.data_path) if is_property else target.bone_target
                ) or ""
                if target.id not in {self._obj, self._obj.data} or name not in self.nodes:
                    node.is_steady = False
                    continue
                node.needs.add(name)
                if is_property:
                    path = COMPONENT.sub("", target.data_path)
                    is_setting = CUSTOM.fullmatch(path) or path.endswith(OWN_VALUES)
                    node.is_steady &= bool(is_setting) and path not in self._changing | self._driven
                else:
                    node.reads_locally.add(name)
                    is_local = target.transform_space != "WORLD_SPACE"
                    node.is_steady &= variable.type == "TRANSFORMS" and is_local


def _replaces_pose(constraint: bpy.types.Constraint) -> bool:
    return bool(
        constraint.type == "COPY_TRANSFORMS"
        and constraint.mix_mode == "REPLACE"
        and constraint.owner_space == constraint.target_space
        and not (constraint.head_tail or constraint.remove_target_shear)
    )


def _is_equivariant(constraint: bpy.types.Constraint, spaces: set[str]) -> bool:
    if spaces <= LOCAL:
        return constraint.type in EQUIVARIANT | BY_AXIS | LOCAL_ONLY
    if len(spaces) > 1 or not spaces <= GLOBAL:
        return False
    if constraint.type in BY_AXIS:
        is_offset = constraint.use_offset or getattr(constraint, "mix_mode", "REPLACE") != "REPLACE"
        return not is_offset and all(
            getattr(constraint, f"use_{axis}") and not getattr(constraint, f"invert_{axis}")
            for axis in "xyz"
        )
    return (
        constraint.type in EQUIVARIANT and getattr(constraint, "mix_mode", "REPLACE") == "REPLACE"
    )
