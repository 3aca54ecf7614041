"""The strip of main poses, with a real mouse."""

import os

import bpy
import numpy as np
import pytest
from fetch import MODULES
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

NEW_RESULT = """
import strides
area("DOPESHEET_EDITOR").spaces[0].ui_mode = "DOPESHEET"
for blocks in (bpy.data.objects, bpy.data.actions):
    bpy.data.batch_remove(list(blocks))
with within("VIEW_3D"):
    strides.capture()
    bpy.ops.keypose.extract()
with within("DOPESHEET_EDITOR"):
    bpy.ops.action.view_all()
    bpy.ops.action.select_all(action="DESELECT")
bpy.context.scene.frame_set(-50)
bpy.ops.ed.undo_push()
"""
FIGURES = """
with within("DOPESHEET_EDITOR"):
    strip = keypose.operators.pose_strip.strip(bpy.context)
y = region("DOPESHEET_EDITOR").y
reply = strip and (strip.frames.tolist(), y + strip.bottom, y + strip.top)
"""
UNDER = """
with within("DOPESHEET_EDITOR"):
    strip, main = keypose.operators.pose_strip.strip(bpy.context), bpy.context.region
reply = strip.frame_at({x} - main.x, {y} - main.y)
"""
SELECTED = """
import playback
curves = playback.curves_of(bpy.context.object)
reply = [key.co.x for curve in curves for key in curve.keyframe_points if key.select_control_point]
"""
NOW = "bpy.context.scene.frame_float"


@pytest.fixture(scope="module")
def blender(host_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    with open_window([bpy.app.binary_path], host_command, folder, (1100, 700)) as window:
        window.settle()
        window.raise_timeline(300)
        window.run("""
area("DOPESHEET_EDITOR").ui_type = "DOPESHEET"
area("DOPESHEET_EDITOR").spaces[0].dopesheet.show_only_selected = False
area("DOPESHEET_EDITOR").spaces[0].show_region_channels = True
area("DOPESHEET_EDITOR").spaces[0].dopesheet.show_expanded_summary = True
""")
        yield window


@pytest.fixture
def window(blender):
    blender.run(NEW_RESULT)
    yield blender
    assert "Traceback" not in blender.log


def figures(window):
    """Their frames, and the strip's bottom and top in the window."""
    window.until(lambda: window.run(FIGURES))
    return window.run(FIGURES)


def test_a_click_on_a_figure_jumps_and_a_drag_from_it_selects(window):
    frames, bottom, top = figures(window)
    x, y = window.get(f"x_of({frames[2]})"), (bottom + top) / 2
    window.click(x + 10, top + 8)
    window.move(x + 10, y)
    window.xdotool("mousedown", 1)
    for step in range(1, 4):
        window.move(x + 10 + 60 * step, y + 40 * step)
    window.xdotool("mouseup", 1)
    assert window.run(SELECTED)
    assert window.get(NOW) == -50

    # The click that ends a move of the keys is no click on the figure under it.
    window.move(x + 10, y)
    window.xdotool("key", "g")
    window.click(x + 10, y)
    assert window.get(NOW) == -50

    window.click(x + 10, y)
    assert window.get(NOW) == frames[2]


def test_a_key_behind_a_figure_can_be_selected(window):
    frames, bottom, top = figures(window)
    window.run(f"""
import playback
frame = {frames[2] + 1.25}
for curve in playback.curves_of(bpy.context.object):
    curve.keyframe_points.insert(frame, curve.evaluate(frame)).type = "BREAKDOWN"
area("DOPESHEET_EDITOR").spaces[0].ui_mode = "ACTION"  # which lists the bones
with within("DOPESHEET_EDITOR"):
    bpy.ops.action.select_all(action="DESELECT")
""")
    x = window.get(f"x_of({frames[2] + 1.25})")
    window.click(x, (bottom + top) / 2)
    assert window.run(SELECTED)
    assert window.get(NOW) == -50
    assert window.run(UNDER.format(x=x, y=(bottom + top) / 2)) == frames[2]

    window.drag(24)
    window.xdotool("mouseup", 1)
    assert min(window.run(SELECTED)) > frames[2] + 2
    assert window.get(NOW) == -50


def test_the_figures_follow_moved_keys_undo_and_the_switch(window):
    frames, bottom, top = figures(window)
    window.run('with within("DOPESHEET_EDITOR"): bpy.ops.action.select_all(action="SELECT")')
    window.move(window.get(f"x_of({frames[1]})"), top + 8)
    for key in ("g", "2", "Return"):
        window.xdotool("key", key)
    assert figures(window)[0][:3] == [frame + 2 for frame in frames[:3]]
    window.xdotool("key", "ctrl+z")
    assert figures(window)[0] == frames

    def blue_pixels():
        left, _, width, _ = window.box("DOPESHEET_EDITOR")
        pixels = window.screenshot()[int(bottom) : int(top), left : left + width - 20]
        return np.sum(pixels[..., 2] - pixels[..., 0] > 100)

    assert blue_pixels() > 10 * len(frames)
    window.run("settings().show_pose_strip = False")
    assert blue_pixels() == 0
    window.run("settings().show_pose_strip = True")


def test_a_click_finds_the_frame_in_a_shifted_nla_strip(window):
    window.run("""
data = bpy.context.object.animation_data
data.nla_tracks.new().strips.new("Shifted", 11, data.action)
data.action = None
""")
    frames, bottom, top = figures(window)
    shift = window.get("keypose.state.clips.scene_frames(bpy.context.object, 0)")
    assert shift >= 10
    window.click(window.get(f"x_of({frames[1] + shift})") + 10, (bottom + top) / 2)
    assert window.get(NOW) == frames[1] + shift
