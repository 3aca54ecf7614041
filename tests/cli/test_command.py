"""`blender -c keypose`, with the checkout enabled as an extension in a profile of its own."""

import os
import subprocess
from pathlib import Path

import bpy
import pytest
from profiles import profile_folder

CHECKOUT = Path(__file__).resolve().parents[2]
ENABLE = """
import bpy
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.keypose")
bpy.ops.preferences.addon_disable(module="io_anim_bvh")
bpy.ops.wm.save_userpref()
"""


@pytest.mark.skipif(
    Path(bpy.app.binary_path).with_name("bpy").is_dir(), reason="the bpy module has no commands"
)
def test_the_installed_command_runs_workers(capture, report, tmp_path):
    profile = tmp_path / "profile"
    (profile / "extensions/user_default").mkdir(parents=True)
    (profile / "extensions/user_default/keypose").symlink_to(CHECKOUT)
    (profile / "scripts").symlink_to(profile_folder() / "scripts")  # for scipy

    def blender(*words):
        env = os.environ | {"BLENDER_USER_RESOURCES": str(profile)}
        return subprocess.call([bpy.app.binary_path, *words], env=env, cwd=tmp_path)

    assert blender("-b", "--python-exit-code", "1", "--python-expr", ENABLE) == 0
    assert blender("-c", "keypose", capture(), "missing.bvh", "--out", "out", "--count", "5") == 1
    assert len(report()["actions"][0]["key_frames"]) == 5
