"""Move Limb, by mouse and keyboard."""

import os

import bpy
import numpy as np
import pytest
from fetch import MODULES
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

WALK = """
import walks
bpy.data.batch_remove(list(bpy.data.objects))
obj = walks.fk_walk()
with within("VIEW_3D"):
    bpy.ops.keypose.extract(output="LAYERS")
    bpy.context.scene.frame_set(30)
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.select_all(action="SELECT")
    bpy.ops.view3d.view_axis(type="FRONT")
    bpy.ops.view3d.view_selected()
    bpy.ops.pose.select_all(action="DESELECT")
    bpy.ops.ed.undo_push()
"""
PIXEL = """
from bpy_extras.view3d_utils import location_3d_to_region_2d
view = region("VIEW_3D")
x, y = location_3d_to_region_2d(view, view.data, bpy.context.object.pose.bones["Foot.L"].head)
reply = view.x + x, view.y + y
"""


def foot(window):
    return np.array(window.get("bpy.context.object.pose.bones['Foot.L'].head[:]"))


def keyed_foot(window):
    window.run("bpy.context.scene.frame_set(31); bpy.context.scene.frame_set(30)")
    return foot(window)


def test_a_foot_follows_the_mouse_and_the_keyboard(host_command, tmp_path):
    with open_window([bpy.app.binary_path], host_command, tmp_path, (1100, 700)) as window:
        window.run(WALK)
        window.settle()
        start, (x, y) = foot(window), window.run(PIXEL)
        window.move(x - 2, y)
        window.move(x, y)
        window.xdotool("key", "shift+alt+l")
        window.xdotool("mousedown", 1)
        window.move(x + 30, y + 40)
        assert np.allclose(window.run(PIXEL), (x + 30, y + 40), atol=2)
        dragged = foot(window)
        window.xdotool("mouseup", 1)
        assert np.allclose(keyed_foot(window), dragged, atol=1e-3)
        window.xdotool("key", "ctrl+z")
        assert np.allclose(keyed_foot(window), start, atol=1e-4)

        window.run("""
bone = bpy.context.object.pose.bones["Foot.L"]
keypose.scene.actions.slots.set_selected(bone, True)
bpy.context.object.data.bones.active = bone.bone
""")
        window.move(x, y)
        window.xdotool("key", "shift+alt+l", "z", "keydown", "shift")
        window.move(x + 100, y + 200)
        window.xdotool("keyup", "shift")
        assert np.allclose(window.run(PIXEL), (x, y + 20), atol=2)
        window.xdotool("key", "Escape")
        assert np.allclose(foot(window), start, atol=1e-4)

        window.xdotool("key", "shift+alt+l", "z", "period", "1", "Return")
        assert np.allclose(keyed_foot(window) - start, (0, 0, 0.1), atol=1e-3)
        assert "Traceback" not in window.log
