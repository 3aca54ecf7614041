"""Animated things that are no armatures, with a key on every frame."""

import bpy
import numpy as np

FRAMES = range(1, 91)


def wave(seed, count):
    """(frames, count) smooth values between -1 and 1."""
    speeds, phases = np.random.default_rng(seed).uniform(0.04, 0.14, (2, count))
    return np.sin(np.array(FRAMES)[:, None] * speeds + 60 * phases)


def bake(owner, name, values):
    for frame, value in zip(FRAMES, values.tolist(), strict=True):
        if name.startswith("["):
            owner[bpy.utils.unescape_identifier(name[2:-2])] = value
        else:
            setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def select(*objects):
    for obj in bpy.context.scene.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0]


def moving(obj, seed, reach):
    bake(obj, "location", reach * wave(seed, 3))
    bake(obj, "rotation_euler", 0.5 * wave(seed + 50, 3))
    return obj


def linked(name, data):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def empty(reach=1):
    return moving(linked("Tracker", None), 7, reach)


def cube(seed=0, action=None):
    bpy.ops.mesh.primitive_cube_add()
    obj = bpy.context.object
    if action:
        obj.animation_data_create().action = action
        obj.animation_data.action_slot = action.slots.new("OBJECT", obj.name)
    return moving(obj, seed, 2)


def camera(reach=1, flight=0):
    obj = moving(linked("Camera", bpy.data.cameras.new("Lens")), 3, reach)
    bake(obj, "location", reach * wave(3, 3) + np.outer(FRAMES, (flight, 0, 0)) + (0, 0, 20))
    bake(obj.data, "lens", 50 + 20 * wave(4, 1)[:, 0])
    return obj


def face():
    bpy.ops.mesh.primitive_cube_add()
    obj = bpy.context.object
    obj.shape_key_add(name="Basis")
    for seed in range(3):
        key = obj.shape_key_add(name=f'Smile "{seed}"', from_mix=False)
        places = np.array([point.co for point in key.data])
        places += np.random.default_rng(seed).normal(0, 0.3, places.shape)
        key.data.foreach_set("co", places.ravel())
        bake(key, "value", 0.5 + 0.5 * wave(seed, 1)[:, 0])
    return obj


def vertices(obj):
    played = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return [played.matrix_world @ vertex.co for vertex in played.data.vertices]
