"""What Godot makes of glTF and FBX files, in Blender's axes.

Starting Godot takes long, so one call imports and plays many files.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from fbx_players import Z_UP
from godot import is_ready

TESTS = Path(__file__).parent
PROJECT = "config_version=5\n[filesystem]\nimport/blender/enabled=false\n"
# Godot takes a file without the last three for one from an older version.
IMPORT = """[remap]
importer="scene"
importer_version=1
[params]
animation/fps={fps}
_subresources={{"nodes": {{"PATH:AnimationPlayer": {{"optimizer/enabled": {optimizer}}}}}}}
fbx/importer=0
fbx/naming_version=2
gltf/naming_version=2
"""


class Job(NamedTuple):
    path: Path
    seconds: list  # rising. Playback advances from each to the next, so a loop can run for laps
    fps: float | None  # the import's. None leaves every setting at Godot's default
    animation: str = ""  # or else the first
    root: str = ""  # the bone whose track drives the body
    optimizer: bool = False


class Played(NamedTuple):
    matrices: dict  # by bone, (frames, 4, 3): the three axes and the origin, in the world
    vertices: dict  # by skinned mesh, (frames, V, 3), in Godot's own order
    body: np.ndarray  # (frames, 4, 3): the node that the root drives. At first it is the identity
    animations: dict  # by name: the length in seconds, and whether it loops
    track: str  # the path of the root motion track


def play_in_godot(python, jobs):
    """A `Played` for each `Job` of a dict. `python` is the fixture `host_python`."""
    if not is_ready():  # fetching needs sudo, which a fetched Blender cannot use
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Godot is not fetched: run python3 tools/godot.py --version")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "project.godot").write_text(PROJECT)
        shutil.copy(TESTS / "export/play.gd", project)
        files, orders = {}, []
        for job in jobs.values():
            settings = job.path, job.fps, job.optimizer
            if settings not in files:
                files[settings] = _add(project / f"{len(files)}{job.path.suffix}", job)
            order = {"file": files[settings], "animation": job.animation, "root": job.root}
            orders.append(order | {"seconds": list(map(float, job.seconds))})
        (project / "jobs.json").write_text(json.dumps(orders))
        godot = [*python, TESTS.parent / "tools/godot.py", "--headless", "--path", project]
        _run(*godot, "--import")
        _run(*godot, "--quit-after", "2", "--script", "play.gd")
        answers = json.loads((project / "played.json").read_text())
    return dict(zip(jobs, map(_played, answers), strict=True))


def _add(copy, job):
    shutil.copy(job.path, copy)
    if job.fps:
        settings = IMPORT.format(fps=job.fps, optimizer=json.dumps(job.optimizer))
        Path(f"{copy}.import").write_text(settings)
    return f"res://{copy.name}"


def _run(*command):
    """Godot prints its errors and goes on."""
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert "ERROR:" not in run.stderr, run.stderr


def _played(answer):
    frames = answer["frames"]
    matrices, vertices = (
        {name: np.array([frame[kind][name] for frame in frames]) @ Z_UP for name in frames[0][kind]}
        for kind in ("bones", "vertices")
    )
    body = np.array([frame["body"] for frame in frames]) @ Z_UP
    body[:, :3] = Z_UP.T @ body[:, :3]
    return Played(matrices, vertices, body, answer["animations"], answer["track"])
