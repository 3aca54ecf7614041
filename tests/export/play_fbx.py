"""Play one take of an FBX file with ufbx. The job comes on stdin, and the answer goes to stdout.

The binding crashes when it frees a wrapper, so all are kept, and the process skips its teardown.
"""

import json
import os
import sys

import ufbx

KEPT = []


def kept(wrapper):
    KEPT.append(wrapper)
    return wrapper


def each(wrappers):
    return kept([wrappers[index] for index in range(len(kept(wrappers)))])


def vertices(node):
    mesh = kept(node.mesh)
    found = each(kept(mesh.skinned_position).values)
    if mesh.skinned_is_local:
        rows = list(zip(*node.geometry_to_world, strict=True))
        return [[a * x + b * y + c * z + d for a, b, c, d in rows] for x, y, z in found]
    return found


def frame(scene, take, second):
    scene = kept(ufbx.evaluate_scene(scene, kept(take.anim), second, evaluate_skinning=True))
    nodes = sorted(each(scene.nodes), key=lambda node: kept(node.bone) is not None)
    return {
        "matrices": {node.name: node.node_to_world for node in nodes},
        "vertices": {node.name: vertices(node) for node in nodes if kept(node.mesh)},
        "lenses": [camera.focal_length_mm for camera in each(scene.cameras)],
    }


def curves(take):
    for value in (value for layer in each(take.layers) for value in each(layer.anim_values)):
        for curve in filter(None, kept(value.curves)):
            keys = each(curve.keyframes)
            yield {
                "property": value.name,
                "seconds": [key.time for key in keys],
                "kinds": [int(key.interpolation) for key in keys],
                "slopes": [[t.dy / (t.dx or 1) for t in (key.left, key.right)] for key in keys],
            }


job = json.load(sys.stdin)
scene = ufbx.load_file(job["path"], strict=True)
takes = {take.name: take for take in each(scene.anim_stacks)}
take = takes[job["take"]]
answer = {
    "takes": {name: [other.time_begin, other.time_end] for name, other in takes.items()},
    "warnings": [warning.description for warning in each(kept(scene.metadata).warnings)],
    "rate": kept(scene.settings).frames_per_second,
    "unit": kept(scene.settings).unit_meters,
    "curves": list(curves(take)),
    "frames": [frame(scene, take, second) for second in job["seconds"]],
}
print(json.dumps(answer), flush=True)
os._exit(0)
