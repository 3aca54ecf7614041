"""Small models to export, and a look into a .glb."""

import json
import struct

import bpy
import numpy as np


def contents(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])


def link(name, data=None, parent=None):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    obj.parent = parent
    return obj


def mesh(name, corners, parent=None):
    data = bpy.data.meshes.new(name)
    data.from_pydata(corners, [], np.arange(len(corners)).reshape(-1, 3).tolist())
    return link(name, data, parent)


def skin(rig, name="Body"):
    """A triangle along each deforming bone."""
    bones = [bone for bone in rig.data.bones if bone.use_deform]
    corners = [
        p
        for b in bones
        for p in (b.head_local, b.tail_local, b.head_local + b.matrix_local.col[0].xyz / 50)
    ]
    obj = mesh(name, corners, rig)
    obj.modifiers.new("Armature", "ARMATURE").object = rig
    for index, bone in enumerate(bones):
        obj.vertex_groups.new(name=bone.name).add(range(3 * index, 3 * index + 3), 1, "REPLACE")
    return obj
