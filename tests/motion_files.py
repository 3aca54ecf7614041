"""Short motion files at any frame rate, and files of characters to put them on."""

import bpy
import numpy as np
import rigs
import sample_motion
import twins
from mathutils import Matrix

from keypose.formats.gltf import Container

SECONDS = 1.5
VRM_BONES = {"hips": "Hips", "spine": "Spine", "chest": "Chest", "neck": "Neck", "head": "Head"} | {
    side.lower() + bone: side + ours
    for side in ("Left", "Right")
    for bone, ours in {
        "Shoulder": "Shoulder",
        "UpperArm": "Arm",
        "LowerArm": "ForeArm",
        "Hand": "Hand",
        "UpperLeg": "UpLeg",
        "LowerLeg": "Leg",
        "Foot": "Foot",
        "Toes": "Toe",
    }.items()
}


def write_walk(path, fps=60):
    """The same stretch of the sample's walk, whatever the rate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    sample_motion.write_sample(path)
    header, _, rest = path.read_text().partition("Frames:")
    rows = np.loadtxt(rest.splitlines()[2:])
    instants = 1.2 + np.arange(round(SECONDS * fps) + 1) / fps
    walk = np.column_stack([np.interp(instants, sample_motion.TIME, row) for row in rows.T])
    header += f"Frames: {len(walk)}\nFrame Time: {1 / fps:.7f}"
    np.savetxt(path, walk, "%.5f", header=header, comments="")
    return path


def new_hero():
    """A skinned twin of the sample's figure, alone in a scene of 30 frames a second."""
    capture = twins.new_capture()
    hero = twins.twin_of(capture)
    bpy.data.batch_remove([capture.animation_data.action, capture.data, capture])
    mesh = rigs.skin(hero, girth=0.02)
    faces = np.arange(len(mesh.data.vertices)).reshape(-1, 3)
    mesh.data.loops.add(faces.size)
    mesh.data.polygons.add(len(faces))
    mesh.data.loops.foreach_set("vertex_index", faces.ravel().tolist())
    mesh.data.polygons.foreach_set("loop_start", faces[:, 0].tolist())
    mesh.data.update(calc_edges=True)
    rigs.activate(hero)
    return hero


def write_vrm(path, version, bones=VRM_BONES):
    """The open scene's hero. Version 0 faces the other way, and lists its bones."""
    for obj in bpy.context.scene.objects if version == 0 else ():
        obj.data.transform(Matrix.Rotation(np.pi, 4, "Z"))
    bpy.ops.export_scene.gltf(filepath=str(glb := path.with_suffix(".glb")))
    file = Container(glb.read_bytes())
    names = [node["name"] for node in file.tree["nodes"]]
    nodes = {bone: names.index(twins.PREFIX + ours) for bone, ours in bones.items()}
    listed = [{"bone": bone, "node": node} for bone, node in nodes.items()]
    keyed = {bone: {"node": node} for bone, node in nodes.items()}
    name, humans = ("VRMC_vrm", keyed) if version else ("VRM", listed)
    file.tree["extensions"] = {name: {"humanoid": {"humanBones": humans}}}
    file.tree["extensionsUsed"] = [name]
    path.write_bytes(bytes(file))
    return path
