"""Prints the benchmarks' export sizes. It runs only when named, on the files in KEYPOSE_CLIPS."""

import os
from pathlib import Path

import bpy
import pytest
from playback import Recording

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import extraction, files, gltf
from keypose.scene.subjects.joints import rig_size
from keypose.scene.subjects.tails import measured_bones, tails_of

# From the smallest file to the largest; the first within 1 % counts.
PACKING = [["-af", 0, "-ar", bits] for bits in range(7, 13)]
RESAMPLING = [0.004, 0.002, 0.001, 0.0005, 0.0002]


@pytest.mark.parametrize("clip", os.environ["KEYPOSE_CLIPS"].split())
def test_row(view, run_tool, tmp_path, clip):
    files.load(clip)
    obj = files.armatures()[0]
    obj.animation_data.use_nla = False
    tails = tails_of(obj, measured_bones(obj)).tolist()  # an importer may have made them up
    source = Recording(obj, None, False, rig_size(obj), tails)
    names = "model", "dense", "peer", "linear", "cubic"
    model, dense, peer, linear, cubic = (tmp_path / f"{each}.glb" for each in names)
    bpy.ops.export_scene.gltf(filepath=str(model), export_animations=False)
    bpy.ops.export_scene.gltf(
        filepath=str(dense), export_animation_mode="ACTIVE_ACTIONS", export_anim_slide_to_zero=True
    )
    finish(extraction.extract(obj, Options()))
    finish(gltf.export(obj, linear, Options()))
    finish(gltf.export(obj, cubic, Options(), interpolation="CUBIC"))

    def smallest(commands):
        for command in commands:
            run_tool(*command)
            if view(peer, source, None, validate=False).worst <= 1:
                return peer.stat().st_size
        return float("nan")

    sizes = [
        *(path.stat().st_size for path in (model, dense)),
        smallest(("gltf-transform", "resample", dense, peer, "--tolerance", t) for t in RESAMPLING),
        smallest(("gltfpack", "-i", dense, "-o", peer, "-kn", "-cc", *own) for own in PACKING),
        *(path.stat().st_size for path in (linear, cubic)),
    ]
    viewed = view(linear, source, None)
    cells = [f"`{Path(clip).name}`", *(f"{size / 1000:,.1f}" for size in sizes)]
    cells += [f"{viewed.worst:.2f}", f"{viewed.slide:.2f}"]
    print("\n|", " | ".join(cells), "|")
    for each in (viewed, view(cubic, source, None)):
        assert each.worst <= 1
        assert each.slide <= 0.5
