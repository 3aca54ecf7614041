"""Prints the benchmarks' table of Godot's defaults, for the clips in $KEYPOSE_CLIPS."""

import os
from pathlib import Path

import bpy
import numpy as np
from extracting import with_mended_tails
from fbx_players import points
from godot_player import Job, play_in_godot
from rigs import activate

from keypose.scene import files


def jobs_for(clip, folder):
    """The source's recording, and a job for each column."""
    files.load(clip)
    activate(obj := files.armatures()[0])
    source, render = with_mended_tails(obj), bpy.context.scene.render
    fps = render.fps / render.fps_base
    glb, fbx, dense = (folder / f"{clip.stem}{end}" for end in (".glb", ".fbx", "_dense.glb"))
    bpy.ops.keypose.export_gltf(filepath=str(glb))
    bpy.ops.keypose.export_fbx(filepath=str(fbx))
    bpy.ops.export_scene.gltf(filepath=str(dense), export_anim_slide_to_zero=True)
    seconds = (source.frames - source.frames[0]) / fps
    settings = (round(fps), False), (round(fps), True), (30, False), (None, True)
    jobs = [
        Job(path, seconds, rate, optimizer=optimizer)
        for rate, optimizer in settings
        for path in (glb, fbx)
    ]
    return source, [*jobs, Job(dense, seconds, None)]


def test_figures(host_python, tmp_path):
    for clip in map(Path, os.environ["KEYPOSE_CLIPS"].split()):
        source, jobs = jobs_for(clip, tmp_path)
        errors = [
            np.linalg.norm(points(played, source) - source.points, axis=-1).max()
            for played in play_in_godot(host_python, dict(enumerate(jobs))).values()
        ]
        cells = [
            ", ".join(f"{e:.2f}" for e in errors[start : start + 2]) for start in range(0, 9, 2)
        ]
        print(f"\n| `{clip.name}` | {jobs[0].fps} | {' | '.join(cells)} |")
        assert max(errors[:2]) <= 1
