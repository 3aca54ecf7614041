"""Khronos's validator and three.js, installed from npm into the tools' cache."""

import fcntl
import hashlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np
import pytest
from profiles import cache_folder

HERE = Path(__file__).parent
Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # for row vectors
# Blender's exporter puts a skinned mesh under its armature, which viewers accept.
BLENDERS_OWN = {"NODE_SKINNED_MESH_NON_ROOT"}


class Viewed(NamedTuple):
    """A file as three.js plays it, in Blender's axes."""

    worst: float
    mean: float
    slide: float  # the worst on planted points
    overshoot: float  # the worst half-way between samples
    vertices: dict  # by object, on the last frame


@pytest.fixture(scope="session")
def node_folder(host_command):
    manifest = HERE / "package.json"
    folder = cache_folder() / "npm" / hashlib.sha256(manifest.read_bytes()).hexdigest()[:16]
    npm = host_command(["npm", "install", "--ignore-scripts", "--prefix", folder])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another test process may be installing
        if not (folder / "node_modules" / ".package-lock.json").exists():  # npm writes it last
            shutil.copy(manifest, folder)
            subprocess.check_call(npm)
    return folder


@pytest.fixture(scope="session")
def view(host_command, node_folder):
    return viewer(host_command(["node"]), node_folder)


@pytest.fixture(scope="session")
def play(host_command, node_folder):
    return player(host_command(["node"]), node_folder)


@pytest.fixture(scope="session")
def run_tool(host_command, node_folder):
    def run(name, *arguments):
        command = host_command(["node", node_folder / "node_modules" / ".bin" / name])
        subprocess.run([*command, *map(str, arguments)], check=True, capture_output=True)

    return run


def player(node, folder):
    script = [*node, "--input-type=module", "--eval", (HERE / "play.js").read_text()]

    def play(path, seconds, animation="Take", bones=(), validate=True, **more):
        """What three.js finds at those times. Vertices are (T, V, 3), in Blender's axes."""
        job = {"path": str(path), "animation": animation, "bones": bones, "seconds": list(seconds)}
        given = json.dumps(job | more).encode()
        found = json.loads(subprocess.check_output(script, input=given, cwd=folder))
        faults = [i for i in found["issues"] if i["severity"] < 2 and i["code"] not in BLENDERS_OWN]
        assert not validate or faults == []
        assert np.allclose(found["lengths"], 1, rtol=0, atol=1e-5)
        return found | {"vertices": {k: np.array(v) @ Z_UP for k, v in found["vertices"].items()}}

    return play


def viewer(node, folder):
    play = player(node, folder)

    def view(path, recording, animation="Take", start=None, validate=True):
        """Validate a file, play it, and compare it with a `Recording`."""
        render, obj = bpy.context.scene.render, recording.obj
        frames = np.concatenate([recording.halves, recording.frames])
        elapsed = frames - (recording.frames[0] if start is None else start)
        seconds = elapsed * render.fps_base / render.fps
        found = play(path, seconds, animation, recording.bones, validate, armature=obj.name)

        matrices = np.reshape(found["matrices"], (len(frames), -1, 4, 4))[..., :3] @ Z_UP
        x, y, z, head = np.moveaxis(matrices, 2, 0) * (100 / recording.size)
        tail = head + np.einsum("bc,ctbi->tbi", recording.tails, np.stack([x, y, z]))
        sides = (head + 2 * v / (np.linalg.norm(v, axis=-1)[..., None] + 1e-20) for v in (x, z))
        points = np.stack([head, tail, *sides], 2)
        halves, samples = np.split(points, [len(recording.halves)])
        errors = np.linalg.norm(samples - recording.points, axis=-1)
        overshoot = (
            0
            if recording.blends is None
            else np.linalg.norm(halves - recording.blends, axis=-1).max()
        )
        vertices = {name: rows[-1] for name, rows in found["vertices"].items()}
        slide = errors[:, :, :2][recording.planted].max(initial=0)
        return Viewed(errors.max(), errors.mean(), slide, overshoot, vertices)

    return view
