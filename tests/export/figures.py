"""Prints the table in docs/export.md. It runs only when named, on the files in KEYPOSE_CLIPS."""

import os
from pathlib import Path

import bpy
import pytest
from playback import Recording

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import extraction, files, gltf


@pytest.mark.parametrize("clip", os.environ["KEYPOSE_CLIPS"].split())
def test_row(view, tmp_path, clip):
    files.load(clip)
    obj = files.armatures()[0]
    obj.animation_data.use_nla = False
    name, source = obj.animation_data.action.name, Recording(obj)
    model, dense, sparse = paths = [tmp_path / f"{n}.glb" for n in ("model", "dense", "sparse")]
    bpy.ops.export_scene.gltf(filepath=str(model), export_animations=False)
    bpy.ops.export_scene.gltf(filepath=str(dense), export_animation_mode="ACTIVE_ACTIONS")
    result = finish(extraction.extract(obj, Options()))
    report = finish(gltf.export(obj, sparse, Options()))
    viewed = view(sparse, source, name)

    counts = (report.samples, len(result.key_frames), len(report.key_frames))
    cells = [f"`{Path(clip).name}`", *(f"{count:,}" for count in counts)]
    cells += [f"{path.stat().st_size / 1000:,.0f}" for path in paths]
    print("\n|", " | ".join([*cells, f"{viewed.worst:.3f}", f"{viewed.slide:.3f}"]), "|")
    assert viewed.worst <= 1
    assert viewed.slide <= 0.5
