"""Random characters: a walking rig with things that it carries and things that it follows."""

import bpy
import gaits
import numpy as np
import rigs
import things
import walks
from motions import wander
from playback import Recording, go_to, vertices

FRAMES = walks.FRAMES
PARTS = ("skin", "shapes", "prop", "held", "targets", "vehicle", "parent", "constraint", "root")


def character(rng, parts):
    """The rig, active, with all that is animated selected."""
    rig = walks.fk_walk(rng.choice(["QUATERNION", "XYZ"]))
    upper = [bone.name for bone in rig.pose.bones if bone.name.startswith(("Arm", "Fore", "Chest"))]
    rigs.animate(rig, FRAMES, rng.integers(1000), swing=0.25, bones=upper)
    for part in PARTS:
        if part in parts:
            globals()[f"_add_{part}"](rig, rng)
    things.select(rig, *(obj for obj in bpy.context.scene.objects if obj.animation_data))
    return rig


def keyed(obj, rng, reach, turn=0.3, path=0):
    rigs.key(obj, "location", FRAMES, path + wander(rng, len(FRAMES), reach))
    rigs.key(obj, "rotation_euler", FRAMES, wander(rng, len(FRAMES), turn))
    return obj


def _add_skin(rig, rng):
    rigs.skin(rig, seed=rng.integers(1000))


def _add_shapes(rig, rng):
    mesh = rigs.skin(rig, seed=rng.integers(1000))
    mesh.shape_key_add(name="Basis")
    smile = mesh.shape_key_add(name="Smile")
    for point in smile.data:
        point.co += point.co.__class__(rng.normal(0, 0.03, 3))
    rigs.key(smile, "value", FRAMES, 0.5 + wander(rng, len(FRAMES), 0.2, columns=1))


def _add_prop(rig, rng):
    keyed(rigs.prop(rig, "Hand.R", rng.uniform(0.1, 1)), rng, 0.05)


def _add_held(rig, rng):
    held = keyed(rigs.cloud(rng.normal(0, 0.1, (4, 3)), "Held"), rng, 0.05)
    rigs.constrain(held, "CHILD_OF", target=rig, subtarget="Hand.L", set_inverse_pending=False)


def _add_targets(rig, _rng):
    seconds = FRAMES / bpy.context.scene.render.fps
    for side, phase in gaits.PHASES.items():
        foot, target = rig.pose.bones[f"Foot.{side}"], things.linked(f"Target.{side}", None)
        rigs.key(target, "location", FRAMES, gaits.foot(seconds, phase) + foot.bone.head_local)
        rigs.constrain(foot.parent, "IK", target=target, chain_count=2)


def _add_vehicle(rig, rng):
    road = np.outer(FRAMES / len(FRAMES), (0, rng.choice([2, 200]), 0))
    vehicle = keyed(things.linked("Vehicle", None), rng, 0.2, 0.05, road)
    for rider in (obj for obj in bpy.context.scene.objects if obj.name.startswith(("Rig", "Tar"))):
        rigs.constrain(rider, "CHILD_OF", target=vehicle, set_inverse_pending=False)


def _add_parent(rig, rng):
    rig.parent = keyed(rigs.cloud(rng.normal(0, 3, (4, 3)), "Raft"), rng, 0.1, 0.05)


def _add_constraint(rig, _rng):
    forearm = rig.pose.bones["Forearm.L"]
    rigs.constrain(forearm, "COPY_ROTATION", target=rig, subtarget="Arm.L", influence=0.5)


def _add_root(rig, _rng):
    rigs.activate(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    root = rig.data.edit_bones.new("Root")
    root.tail, rig.data.edit_bones["Hips"].parent = (0, 0.2, 0), root
    root.use_deform = False
    bpy.ops.object.mode_set(mode="OBJECT")


class Scene:
    """Where the rig's points and every mesh's vertices are now, in percent of rig size."""

    def __init__(self, rig, frames=FRAMES):
        self.bones = Recording(rig, frames, halfway=False)
        self.meshes = [obj for obj in bpy.context.scene.objects if obj.type == "MESH"]
        self.vertices = self._vertices()

    def _vertices(self):
        places = {mesh: [] for mesh in self.meshes}
        for frame in self.bones.frames:
            go_to(frame)
            for mesh in self.meshes:
                places[mesh].append(vertices(mesh) * 100 / self.bones.size)
        return {mesh: np.array(path) for mesh, path in places.items()}

    def errors(self):
        """By object, how far it now gets from there."""
        gaps = {mesh: now - self.vertices[mesh] for mesh, now in self._vertices().items()}
        errors = {mesh: np.linalg.norm(gap, axis=-1).max() for mesh, gap in gaps.items()}
        return errors | {self.bones.obj: self.bones.errors().worst}
