"""Opening a giant, and scaling it with a real mouse."""

import os

import bpy
import pytest
from fetch import MODULES
from sample_motion import write_sample
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

SCALE_BUTTON = 163  # in pixels below the top of the sidebar
HEIGHT = "keypose.scene.height.of(bpy.context.object)"
# Each joint in normalised device coordinates, where the view is the cube from -1 to 1.
IN_VIEW = """
obj, matrix = bpy.context.object, area("VIEW_3D").spaces[0].region_3d.perspective_matrix
points = [matrix @ (obj.matrix_world @ bone.head).to_4d() for bone in obj.pose.bones]
reply = [(point.xyz / point.w)[:] for point in points]
"""


def assert_framed(window):
    window.settle()
    points = window.run(IN_VIEW)
    assert max(abs(value) for point in points for value in point) < 1
    assert max(y for _, y, _ in points) - min(y for _, y, _ in points) > 0.7


def test_a_giant_is_framed_and_one_click_scales_it(host_command, tmp_path):
    write_sample(path := tmp_path / "take.bvh")
    with open_window([bpy.app.binary_path], host_command, tmp_path, (1100, 700)) as window:
        window.run('area("VIEW_3D").spaces[0].show_region_ui = True')
        window.run("bpy.data.batch_remove(bpy.data.objects)")
        window.run(f"bpy.ops.keypose.open_motion(filepath={str(path)!r}, height=1500)")
        window.run("bpy.ops.ed.undo_push()")
        window.run('region("VIEW_3D", "UI").active_panel_category = "Keypose"')
        assert_framed(window)
        left, bottom, width, height = window.box("VIEW_3D", "UI")
        window.click(left + width / 2, bottom + height - SCALE_BUTTON)
        assert window.get(HEIGHT) == pytest.approx(1.75, rel=1e-3)
        assert_framed(window)
        window.xdotool("key", "ctrl+z")
        window.until(f"{HEIGHT} > 1499")
        assert "Traceback" not in window.log
