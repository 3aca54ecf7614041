"""Applying a library's clip from the Asset Browser, with a real mouse."""

import os

import bpy
import pytest
from fetch import MODULES
from sample_motion import write_sample
from window.remote import open_window

from keypose.cli import main as cli

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

CHOSEN = """
with within("FILE_BROWSER"):
    reply = bpy.context.asset and bpy.context.asset.name
"""


def test_the_context_menu_applies_a_whole_clip(host_command, tmp_path):
    write_sample(take := tmp_path / "jump.bvh")
    words = [take, "--as-assets", "--count", 8, "--timeout", 0, "--out", tmp_path / "clips"]
    assert cli.main(list(map(str, words)), "batch", []) == 0
    with open_window([bpy.app.binary_path], host_command, tmp_path, (1100, 700)) as window:
        window.run("bpy.data.batch_remove(bpy.data.objects)")
        window.run(f"bpy.ops.keypose.open_motion(filepath={str(take)!r})")
        window.run("bpy.data.batch_remove(bpy.data.actions); bpy.ops.ed.undo_push()")
        window.run(f"bpy.ops.preferences.asset_library_add(directory={str(words[-1])!r})")
        window.run('area("VIEW_3D").ui_type = "ASSETS"')
        window.until('area("FILE_BROWSER").spaces[0].params')
        window.run('area("FILE_BROWSER").spaces[0].params.asset_library_reference = "clips"')
        left, bottom, _, height = window.box("FILE_BROWSER")

        def is_chosen():
            window.click(left + 60, bottom + height - 60)
            return window.run(CHOSEN) == "jump"

        window.until(is_chosen)
        window.xdotool("click", 3)
        window.xdotool("key", "a")
        window.until("bpy.data.actions")
        assert window.get("action().name") == "jump"
        assert len(window.get("key_frames()")) == 8
        window.xdotool("key", "ctrl+z")
        window.until("not bpy.data.actions")
        assert "Traceback" not in window.log
