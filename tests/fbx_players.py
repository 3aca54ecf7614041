"""What ufbx and Blender's importers make of an FBX file, in Blender's axes."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import addon_utils
import bpy
import numpy as np
from playback import go_to, vertices
from profiles import cache_folder

from keypose.scene import files

UFBX = "ufbx==0.0.5"
Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # for row vectors


class Played(NamedTuple):
    matrices: dict  # by bone or else object, (frames, 4, 3): the three axes and the origin
    vertices: dict  # by mesh, (frames, V, 3)
    lenses: np.ndarray  # (frames, cameras)
    facts: dict | None = None  # about the file itself


def ufbx_player(python):
    """Installs ufbx into the tools' cache, for the machine's own Python."""
    tag = subprocess.check_output([*python, "-V"], text=True).split()[1]
    folder = cache_folder() / "ufbx" / f"{UFBX}-{tag}"
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.part")
        install = ["-m", "pip", "install", "--quiet", "--upgrade", "--target", str(draft), UFBX]
        subprocess.check_call([*python, *install])
        draft.rename(folder)
    script = [*python, "-c", (Path(__file__).parent / "export/play_fbx.py").read_text()]

    def play(path, take, frames):
        """`frames` count from the take's start."""
        render = bpy.context.scene.render
        seconds = list(np.asarray(frames) * render.fps_base / render.fps)
        job = json.dumps({"path": str(path), "take": take, "seconds": seconds}).encode()
        facts = json.loads(subprocess.check_output(script, input=job, cwd=folder))
        assert facts["warnings"] == []
        found = facts.pop("frames")
        matrices, points = (
            {name: np.array([frame[kind][name] for frame in found]) @ Z_UP for name in names}
            for kind, names in found[0].items()
            if kind != "lenses"
        )
        return Played(matrices, points, np.array([frame["lenses"] for frame in found]), facts)

    return play


def in_blender(frames):
    """What the scene plays."""
    objects, matrices, points, lenses = bpy.context.scene.objects[:], {}, {}, []
    bones = {bone.name for obj in objects if obj.pose for bone in obj.pose.bones}
    for frame in frames:
        go_to(frame)
        lenses.append([obj.data.lens for obj in objects if obj.type == "CAMERA"])
        for obj in objects:
            if obj.name not in bones:
                matrices.setdefault(obj.name, []).append(np.array(obj.matrix_world)[:3].T)
            for bone in obj.pose.bones if obj.pose else ():
                matrix = np.array(obj.matrix_world @ bone.matrix)
                matrices.setdefault(bone.name, []).append(matrix[:3].T)
            if obj.type == "MESH":
                points.setdefault(obj.name, []).append(vertices(obj))
    stacked = ({name: np.array(rows) for name, rows in each.items()} for each in (matrices, points))
    return Played(*stacked, np.array(lenses))


def importers():
    addon_utils.enable("io_scene_fbx", default_set=True)
    return [bpy.ops.import_scene.fbx] + [bpy.ops.wm.fbx_import] * (bpy.app.version >= (4, 5))


def imported(importer, path, frames):
    """Replaces the scene's contents with the file's."""
    data = bpy.data
    data.batch_remove([*data.objects, *data.actions, *data.armatures, *data.meshes, *data.cameras])
    files.retie_context()
    importer(filepath=str(path), anim_offset=0)
    return in_blender(frames)


def points(played, recording):
    """The four points of each bone, as a `Recording` has them."""
    matrices = np.stack([played.matrices[name] for name in recording.bones], 1)
    x, y, z, head = np.moveaxis(matrices, 2, 0) * (100 / recording.size)
    tail = head + sum(axis * recording.tails[:, [i]] for i, axis in enumerate((x, y, z)))
    sides = (head + 2 * v / (np.linalg.norm(v, axis=-1)[..., None] + 1e-20) for v in (x, z))
    return np.stack([head, tail, *sides], 2)
