"""Root motion from a click, and another action chosen while the playhead stands still."""

import os

import bpy
import pytest
from fetch import MODULES
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

NEW_RIG = """
import strides
bpy.data.batch_remove(list(bpy.data.objects))
with within("VIEW_3D"):
    rig = strides.capture()
    rig.location = 3, -2, 0
    rig.animation_data.action.name = "Walk"
    bpy.ops.object.mode_set(mode="POSE")
"""
EXTRACT = """
with within("VIEW_3D"):
    bpy.ops.keypose.extract("INVOKE_DEFAULT", root_motion="EXTRACT")
"""
ADD_CHILD = """
child = bpy.data.objects.new("Child", None)
bpy.context.scene.collection.objects.link(child)
child.parent = bpy.data.objects["Rig"]
"""
RIG = 'bpy.data.objects["Rig"]'
PLACE = f"list({RIG}.matrix_world.translation)"


def extract(window):
    window.run(EXTRACT)
    window.until("not keypose.state.status.now.running")
    window.run("bpy.context.scene.frame_set(60)")


def test_the_root_goes_home_and_a_child_gets_a_root_bone(host_command, tmp_path):
    with open_window([bpy.app.binary_path], host_command, tmp_path, (1100, 700)) as window:
        window.run(NEW_RIG)
        extract(window)
        assert window.get(PLACE) != [3, -2, 0]
        window.run(f'{RIG}.animation_data.action = bpy.data.actions["Walk"]')
        window.settle()
        assert window.get(PLACE) == [3, -2, 0]
        window.run(ADD_CHILD)
        extract(window)
        assert window.get(PLACE) == [3, -2, 0]
        assert window.get(f'{RIG}.pose.bones["root"].location.length') > 1
        assert window.get(f"{RIG}.mode") == "POSE"
        assert "Traceback" not in window.log
