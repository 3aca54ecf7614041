"""Loop captures ten times in Blender and in three.js, and measure the seam and the feet.

three.js needs node, and the packages that a run of tests/export installs.
"""

from harness import CHECKOUT, heading, show  # isort: skip

import argparse
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import laps
import numpy as np
import takes
from playback import measured_bones, rig_size
from profiles import cache_folder

import keypose

LAPS = 10
Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # for row vectors


def in_three(obj, course):
    """The points of the exported file. Each lap starts where the last one left the body."""
    period, render = round(course.end - course.start), bpy.context.scene.render
    bones, host = measured_bones(obj), json.loads(os.environ.get("KEYPOSE_HOST", "[]"))
    script = (CHECKOUT / "tests" / "export" / "play.js").read_text()
    with TemporaryDirectory() as folder, takes.quietly():
        bpy.ops.keypose.export_gltf(filepath=(path := str(Path(folder, "loop.glb"))))
        seconds = np.arange(period + 1) * render.fps_base / render.fps
        job = {"path": path, "bones": [bone.name for bone in bones], "seconds": seconds.tolist()}
        found = subprocess.check_output(
            [*host, "/usr/bin/env", "node", "--input-type=module", "--eval", script],
            input=json.dumps(job | {"armature": obj.name}).encode(),
            cwd=next(cache_folder().glob("npm/*/node_modules/three")).parents[1],
        )
    matrices = np.reshape(json.loads(found)["matrices"], (period + 1, -1, 4, 4))[..., :3] @ Z_UP
    heads, lengths = matrices[:, :, 3], np.array([[bone.length] for bone in bones])
    lap = np.stack([heads, heads + matrices[:, :, 1] * lengths], 2) * 100 / rig_size(obj)
    stride = lap[-1, 0, 0] - lap[0, 0, 0]
    points = np.concatenate([lap[:1], *(lap[1:] + number * stride for number in range(LAPS))])
    return points, np.linalg.norm(lap[-1] - stride - lap[0], axis=-1).max()


def measure(path, root_motion, lock_feet):
    takes.clear()
    obj = takes.load(path)
    source = obj.animation_data.action
    report = keypose.extract(obj, loop=True, root_motion=root_motion, lock_feet=lock_feet)
    course, size = report.course, rig_size(obj)
    period = round(course.end - course.start)
    points = laps.played(obj, course.start + np.arange(LAPS * period + 1))
    players = {"Blender": (points, laps.drift(points, period)), "three.js": in_three(obj, course)}
    bpy.ops.keypose.switch()
    assert obj.animation_data.action == source
    captured = laps.played(obj, course.start + np.arange(period + 1))
    own = laps.slides(obj, captured[:-1], report).max()

    for player, (seen, gap) in players.items():
        ground = np.zeros((len(seen), 1, 1, 3))
        if root_motion == "IN_PLACE":  # the game moves it at the reported speed
            way = (captured[-1, 0, 0] - captured[0, 0, 0]) * (1, 1, 0)
            step = way / np.linalg.norm(way) * course.stride * 100 / size / period
            ground[:, 0, 0] = np.outer(np.arange(len(seen)), step)
        slide = laps.slides(obj, seen + ground, report).max()
        figures = gap, *laps.jolts(seen, period), slide, own
        cycle = f"{course.start} to {course.end}"
        names = path.stem, cycle, root_motion, len(report.key_frames), player
        show(*names, *(round(float(each), 2) for each in figures))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("clips", nargs="+", type=Path)
parser.add_argument("--root-motion", nargs="+", default=["KEEP", "IN_PLACE", "EXTRACT"])
parser.add_argument("--lock-feet", action="store_true")
given = parser.parse_args()
columns = "Gap", "Jolt at the seam", "Jolt inside", "Slide", "Source's slide"
heading("Ten laps, in % of rig size", "Clip", "Cycle", "Root", "Key poses", "Player", *columns)
for clip in given.clips:
    for mode in given.root_motion:
        measure(clip, mode, given.lock_feet)
