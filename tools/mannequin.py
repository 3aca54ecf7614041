"""A skinned mannequin, made by code so that the project needs no model of its own.

It has other bone names than the sample capture, shorter legs, a larger head, and a T-pose.
Lengths are metres. It stands on the floor and faces -Y. Runs inside Blender.
"""

from __future__ import annotations

import bmesh
import bpy
import numpy as np
from armatures import Bones, armature, limb
from mathutils import Matrix

SIDES = {"l": 1, "r": -1}
TRUNK = [(0, 0, height) for height in (0.80, 0.92, 1.04, 1.27, 1.34, 1.62)]
ARM = [(0.04, 0, 1.21), (0.19, 0, 1.21), (0.43, 0.015, 1.21), (0.65, 0, 1.21), (0.78, 0, 1.21)]
LEG = [(0.1, 0, 0.78), (0.1, -0.015, 0.43), (0.1, 0, 0.09), (0.1, -0.12, 0.03), (0.1, -0.2, 0.03)]

COLOURS = {"Shell": (0.9, 0.62, 0.33, 1), "Joints": (0.03, 0.2, 0.27, 1)}
SHELL, JOINT = range(2)
ROUNDNESS = 0.7  # 1 makes ellipsoids, and less makes them boxier

# Bone, centre, half of the size along each axis, and material. Limbs are those on the left.
# fmt: off
TRUNK_PIECES = [
    ("pelvis",   (0, 0, 0.84),           (0.150, 0.105, 0.095), SHELL),
    ("belly",    (0, 0, 0.96),           (0.105, 0.080, 0.090), JOINT),
    ("ribs",     (0, 0, 1.13),           (0.165, 0.115, 0.145), SHELL),
    ("neck",     (0, 0, 1.30),           (0.042, 0.042, 0.065), JOINT),
    ("head",     (0, -0.01, 1.48),       (0.135, 0.135, 0.150), SHELL),
    ("head",     (0.052, -0.135, 1.49),  (0.017, 0.012, 0.030), JOINT),
    ("head",     (-0.052, -0.135, 1.49), (0.017, 0.012, 0.030), JOINT),
]
LIMB_PIECES = [
    ("upperarm", (0.19, 0, 1.21),        (0.055, 0.055, 0.055), JOINT),
    ("upperarm", (0.315, 0.007, 1.21),   (0.105, 0.050, 0.050), SHELL),
    ("lowerarm", (0.43, 0.015, 1.21),    (0.038, 0.038, 0.038), JOINT),
    ("lowerarm", (0.545, 0.007, 1.21),   (0.100, 0.045, 0.045), SHELL),
    ("hand",     (0.65, 0, 1.21),        (0.028, 0.028, 0.028), JOINT),
    ("hand",     (0.725, 0, 1.21),       (0.065, 0.048, 0.026), SHELL),
    ("hand",     (0.70, -0.055, 1.205),  (0.018, 0.032, 0.018), SHELL),
    ("thigh",    (0.1, 0, 0.77),         (0.062, 0.062, 0.062), JOINT),
    ("thigh",    (0.1, -0.007, 0.60),    (0.072, 0.075, 0.160), SHELL),
    ("calf",     (0.1, -0.015, 0.43),    (0.050, 0.050, 0.050), JOINT),
    ("calf",     (0.1, -0.005, 0.26),    (0.058, 0.062, 0.155), SHELL),
    ("foot",     (0.1, 0, 0.095),        (0.038, 0.038, 0.038), JOINT),
    ("foot",     (0.1, -0.035, 0.042),   (0.058, 0.105, 0.042), SHELL),
    ("ball",     (0.1, -0.155, 0.03),    (0.055, 0.052, 0.030), JOINT),
]
# fmt: on


def new_mannequin() -> bpy.types.Object:
    """Add the mannequin to the scene, and return its armature, which is active."""
    rig = armature(_bones(), "Mannequin")
    rig.data.display_type, rig.show_in_front = "STICK", True
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    bpy.context.scene.collection.objects.link(skin)
    skin.parent = rig
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    for name, colour in COLOURS.items():
        skin.data.materials.append(_material(name, colour))
    for bone in rig.data.bones:
        skin.vertex_groups.new(name=bone.name)

    mesh = bmesh.new()
    mesh.verts.layers.deform.new()
    for bone_name, centre, radii, material in TRUNK_PIECES:
        _add_piece(mesh, skin.vertex_groups[bone_name].index, centre, radii, material)
    for side, x in SIDES.items():
        for bone_name, centre, radii, material in LIMB_PIECES:
            group = skin.vertex_groups[f"{bone_name}_{side}"].index
            _add_piece(mesh, group, (x * centre[0], *centre[1:]), radii, material)
    mesh.to_mesh(skin.data)
    mesh.free()
    return rig


def _bones() -> Bones:
    bones = limb(None, ["root"], (0, 0, 0), (0, 0.2, 0))
    bones |= limb("root", ["pelvis", "belly", "ribs", "neck", "head"], *TRUNK)
    for side, x in SIDES.items():
        arm = [f"{name}_{side}" for name in ("clavicle", "upperarm", "lowerarm", "hand")]
        leg = [f"{name}_{side}" for name in ("thigh", "calf", "foot", "ball")]
        bones |= limb("ribs", arm, *np.multiply(ARM, (x, 1, 1)))
        bones |= limb("pelvis", leg, *np.multiply(LEG, (x, 1, 1)))
    return bones


def _material(name: str, colour: tuple[float, ...]) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    material.diffuse_color = colour
    if material.node_tree:  # from Blender 5 on
        material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = colour
    return material


def _add_piece(
    mesh: bmesh.types.BMesh,
    group: int,
    centre: tuple[float, ...],
    radii: tuple[float, ...],
    material: int,
) -> None:
    """A superellipsoid that one bone carries."""
    sphere = bmesh.ops.create_uvsphere(mesh, u_segments=16, v_segments=12, radius=1)
    placement = Matrix.LocRotScale(centre, None, radii)
    for vertex in sphere["verts"]:
        vertex.co = placement @ (vertex.co / np.linalg.norm(vertex.co, ord=2 / ROUNDNESS))
        vertex[mesh.verts.layers.deform.active][group] = 1
        for face in vertex.link_faces:
            face.material_index, face.smooth = material, True
