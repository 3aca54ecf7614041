"""Click through the interface in a real window, and look at the screen."""

import json
import os

import bpy
import numpy as np
import pytest
from fetch import MODULES
from window.remote import open_window

from keypose.ui.panels import SECTIONS

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

# Rows of the panel, in pixels below the top of the sidebar.
BUTTON, SLIDER, LAYERS, SWITCH, FIRST_CHANGE, FIRST_SECTION = 50, 81, 109, 210, 230, 241
SECTION = 25 if bpy.app.version < (5, 0) else 21
REPORT = list(SECTIONS).index("Advanced")
LIST = 130  # a row of the main poses, above the bottom of the sidebar when scrolled down
IDLE = "not keypose.state.status.now.running"
KEY_FRAMES = "key_frames()"

KEYS = """
import playback
points = (key for curve in playback.curves_of(bpy.context.object) for key in curve.keyframe_points)
reply = [number for key in points for number in (*key.co, *key.handle_left, *key.handle_right)]
"""

NEW_CLIP = """
import rigs
for blocks in (bpy.data.objects, bpy.data.actions):
    bpy.data.batch_remove(list(blocks))
bpy.context.scene.property_unset("keypose")
bpy.context.scene.frame_set(-5000)
rigs.animate(rigs.armature(rigs.chain()), range(1, {length} + 1), pace={pace})
area("DOPESHEET_EDITOR").ui_type = "DOPESHEET"
area("DOPESHEET_EDITOR").spaces[0].dopesheet.show_only_selected = False
with within("DOPESHEET_EDITOR"):
    bpy.ops.action.view_all()
bpy.ops.ed.undo_push()
"""


@pytest.fixture(scope="module")
def blender(host_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    with open_window([bpy.app.binary_path], host_command, folder, (1100, 700)) as window:
        window.run("""
area("VIEW_3D").spaces[0].show_region_ui = True
area("VIEW_3D").spaces[0].overlay.show_floor = False
""")
        window.settle()
        window.run('region("VIEW_3D", "UI").active_panel_category = "Keypose"')
        # The factory's timeline is too low for the error strip.
        window.raise_timeline(170)
        yield window


@pytest.fixture
def window(blender):
    blender.run(NEW_CLIP.format(length=200, pace=16))
    blender.settle()
    yield blender
    assert "Traceback" not in blender.log


def panel_row(window, depth, across=0.5):
    left, bottom, width, height = window.box("VIEW_3D", "UI")
    return left + width * across, bottom + height - depth


def press(window, depth, across=0.5):
    window.click(*panel_row(window, depth, across))
    window.until(IDLE)


def script(window, **options):
    window.run(f"bpy.ops.keypose.extract('EXEC_DEFAULT', True, **{options})")
    return window.get("reported_frames()")


def timeline(window):
    """The pixels of the dope sheet below its ruler, top row first, at the window's own x."""
    _, bottom, _, height = window.box("DOPESHEET_EDITOR")
    return window.screenshot()[bottom : bottom + height - 23][::-1]


def ticks(window):
    """The middle of each orange mark below the ruler."""
    left, _, width, _ = window.box("DOPESHEET_EDITOR")
    red, green, blue = timeline(window)[2, : left + width].T
    orange = (red > 240) & (green > 120) & (green < 200) & (blue < 90)
    edges = np.flatnonzero(np.diff(orange, prepend=False, append=False))
    return (edges[::2] + edges[1::2] - 1) / 2


def assert_marked(window, frames):
    """Every frame has a mark, and every mark a frame. Marks that are close run together."""
    found, wanted = ticks(window), np.array(window.get(f"[x_of(f) for f in {frames}]"))
    assert len(found) >= len(wanted) * 0.7
    distances = np.abs(found[:, None] - wanted)
    assert max(distances.min(0).max(), distances.min(1).max()) <= 4


def test_the_button_extracts_and_undo_takes_it_back(window):
    window.run('area("DOPESHEET_EDITOR").ui_type = "TIMELINE"')
    assert not len(ticks(window))
    press(window, BUTTON)
    frames = window.get(KEY_FRAMES)
    assert 2 < len(frames) < 50
    assert_marked(window, frames)
    red, green, _ = timeline(window)[-38:-16].transpose(2, 0, 1)
    assert ((red > 150) & (green < 70)).sum() > 500, "no error strip"

    press(window, SWITCH)
    assert window.get("action().name") == "Take"
    assert not len(ticks(window))

    window.move(200, 400)
    window.xdotool("key", "ctrl+z")
    assert_marked(window, frames)
    window.xdotool("key", "ctrl+z")
    assert window.get("bpy.data.actions.keys()") == ["Take"]
    assert not len(ticks(window))


def test_the_switch_for_layers_is_in_view(window):
    press(window, LAYERS, across=0.1)
    press(window, BUTTON)
    assert window.get("len(bpy.context.object.animation_data.nla_tracks)") == 1


def test_the_redo_panel_extracts_again(window):
    press(window, BUTTON)
    window.run("""
operator = bpy.context.window_manager.operators[-1]
operator.target, operator.count = "COUNT", 7
with within("VIEW_3D"):
    bpy.ops.ed.undo_redo()
""")
    assert len(window.get(KEY_FRAMES)) == 7
    assert len(window.get("bpy.data.actions.keys()")) == 2
    assert_marked(window, window.get(KEY_FRAMES))


@pytest.mark.parametrize(
    ("length", "output"), [(200, "MARK"), (20_000, "MARK"), (20_000, "REDUCE")]
)
def test_all_but_the_key_poses_is_greyed_out(window, length, output):
    window.run(NEW_CLIP.format(length=length, pace=length / 20))
    frames = script(window, tolerance=2, output=output)
    assert_marked(window, frames)
    veiled = timeline(window)[4:16]
    window.run("settings().show_key_poses = False")
    assert not len(ticks(window))
    if output == "MARK":
        start, stop = window.get(f"x_of({frames[1]}) + 10, x_of({frames[2]}) - 10")
        plain = timeline(window)[4:16]
        assert veiled[:, start:stop].std() < 0.5 * plain[:, start:stop].std()


def test_the_overlay_follows_edits_reloading_and_deletion(window):
    frames = script(window, target="COUNT", count=8)
    assert_marked(window, frames)
    window.run(f"""
bpy.context.scene.frame_set({int(frames[3])})
with within("DOPESHEET_EDITOR"):
    bpy.ops.action.select_all(action="DESELECT")
    bpy.ops.action.select_column(mode="CFRA")
    bpy.ops.action.delete()
bpy.context.scene.frame_set(-5000)
""")
    del frames[3]
    assert_marked(window, frames)

    path = str(window.folder / "saved.blend")
    window.run(f"settings().show_ghosts = True; bpy.ops.wm.save_as_mainfile(filepath={path!r})")
    window.run('with within("VIEW_3D"): bpy.ops.object.delete()')
    assert not len(ticks(window))
    window.run(f"later(lambda: bpy.ops.wm.open_mainfile(filepath={path!r}, load_ui=False))")
    window.until("bpy.context.object")
    assert_marked(window, frames)


def test_the_slider_previews_during_the_drag_and_fits_after_it(window):
    window.run("settings().tolerance = 0.3")
    press(window, BUTTON)
    before = window.get(KEY_FRAMES)
    window.move(*panel_row(window, SLIDER))
    window.drag(80)
    window.until("keypose.state.status.now.preview is not None")
    preview = window.get("keypose.state.status.now.preview.tolist()")
    assert len(preview) < len(before)
    assert_marked(window, preview)
    assert window.get(KEY_FRAMES) == before

    window.xdotool("mouseup", 1)
    window.until(IDLE)
    assert len(window.get(KEY_FRAMES)) < len(before)
    assert_marked(window, window.get(KEY_FRAMES))


@pytest.mark.parametrize("live", [True, False])
def test_one_drag_is_one_undo_step(window, live):
    def state():
        return window.get(f"settings().tolerance, {KEY_FRAMES}")

    window.run(f"settings().tolerance, settings().use_live = 0.3, {live}")
    press(window, BUTTON)
    before = state()
    window.move(*panel_row(window, SLIDER))
    window.drag(80)
    window.xdotool("mouseup", 1)
    window.until(IDLE)
    after = state()
    assert after[0] > before[0]
    assert (after[1] != before[1]) == live

    window.move(200, 400)
    window.xdotool("key", "ctrl+z")
    assert state() == before
    window.xdotool("key", "ctrl+shift+z")
    assert state() == after
    window.xdotool("key", "ctrl+z", "ctrl+z")
    assert window.get("action().name") == "Take"


def test_the_slider_previews_the_main_poses(window):
    window.run("settings().tolerance = 0.3")
    press(window, BUTTON)
    window.move(*panel_row(window, SLIDER))
    window.drag(40)
    window.until("keypose.state.status.now.preview is not None")
    preview = window.get("keypose.state.status.now.preview.tolist()")
    window.xdotool("mouseup", 1)
    window.until(IDLE)
    assert window.get("reported_frames('key_frames')") == preview


def test_a_click_in_the_list_goes_to_that_main_pose(window):
    press(window, BUTTON)
    window.click(*panel_row(window, FIRST_SECTION + REPORT * SECTION))
    window.move(*panel_row(window, BUTTON - 25))
    window.xdotool("click", "--repeat", 30, "--delay", 5, 5)  # scroll to the end
    _, _, _, height = window.box("VIEW_3D", "UI")
    window.click(*panel_row(window, height - LIST))
    row = window.get("bpy.context.window_manager.keypose_main_poses.current")
    window.move(*panel_row(window, height - 20))
    window.xdotool("click", "--repeat", 40, "--delay", 5, 4)
    window.click(*panel_row(window, FIRST_SECTION + REPORT * SECTION))
    assert row >= 0


def test_a_look_in_the_graph_editor_is_no_edit(window):
    script(window)
    window.run("""
editor = area("DOPESHEET_EDITOR")
editor.type = "GRAPH_EDITOR"
editor.spaces[0].dopesheet.show_only_selected = False
""")
    window.settle()
    window.run('area("GRAPH_EDITOR").type = "DOPESHEET_EDITOR"')
    script(window, tolerance=2)
    assert len(window.get("bpy.data.actions.keys()")) == 2


def test_escape_abandons_a_drag(window):
    press(window, BUTTON)
    result = window.get("action().session_uid")
    window.move(*panel_row(window, SLIDER))
    window.drag(80)
    window.xdotool("key", "Escape")
    window.xdotool("mouseup", 1)
    window.until(IDLE)
    assert window.get("action().session_uid, settings().tolerance") == [result, 1]


@pytest.mark.parametrize("interruption", ["escape", "deletion", "disabling"])
def test_long_work_can_be_interrupted(window, interruption):
    window.run(NEW_CLIP.format(length=20_000, pace=3))
    window.run('area("DOPESHEET_EDITOR").spaces[0].dopesheet.filter_text = "nothing"')
    window.click(*panel_row(window, BUTTON))
    window.until("keypose.state.status.now.stage")
    if interruption == "escape":
        window.xdotool("key", "Escape")
    elif interruption == "deletion":
        window.run("bpy.data.objects.remove(bpy.context.object)")
    else:
        window.run("keypose.unregister(); keypose.register()")
    window.until(IDLE)
    window.settle()
    window.run("""
area("DOPESHEET_EDITOR").spaces[0].dopesheet.filter_text = ""
region("VIEW_3D", "UI").active_panel_category = "Keypose"
""")
    assert window.get("bpy.data.actions.keys()") == ["Take"]


def test_ghosts_appear_in_the_viewport(window):
    def tinted():
        _, bottom, _, height = window.box("VIEW_3D")
        right = window.box("VIEW_3D", "UI")[0]
        red, green, blue = window.screenshot()[bottom : bottom + height, :right].transpose(2, 0, 1)
        return np.array([(a > b + 60).sum() for a, b in ((red, green), (green, red), (blue, red))])

    script(window, target="COUNT", count=8)
    window.run("bpy.context.scene.frame_set(100)")
    plain = tinted()
    window.run("settings().show_ghosts = settings().show_source = True")
    assert (tinted() > plain + 25).all()


@pytest.fixture
def tall_sidebar(window):
    """Beside the dope sheet, the last sections open below the window's edge."""
    toggle = 'with within("VIEW_3D"): bpy.ops.screen.screen_full_area()'
    window.run(toggle)
    window.settle()
    yield
    window.run(toggle)
    window.settle()


@pytest.mark.usefixtures("tall_sidebar")
def test_every_section_draws(window):
    press(window, BUTTON)
    window.run("""
bpy.context.scene.frame_set(50)
bpy.ops.keypose.pin_frame()
settings().show_ghosts = True
""")
    for section in range(window.get("len(keypose.ui.panels.SECTIONS)")):
        closed = window.screenshot()
        window.click(*panel_row(window, FIRST_SECTION + SECTION * section))
        assert (window.screenshot() != closed).any(-1).sum() > 3000
        window.click(*panel_row(window, FIRST_SECTION + SECTION * section))


def test_what_alters_the_motion_is_switched_off_in_the_closed_panel(window):
    press(window, BUTTON)
    window.run("settings().denoise = settings().loop = settings().use_range = True")
    state = "[settings().denoise, settings().loop, settings().use_range]"
    left, _, width, _ = window.box("VIEW_3D", "UI")
    for wanted in ([False, True, True], [False, False, True], [False, False, False]):
        window.settle()
        window.click(left + width - 50, panel_row(window, FIRST_CHANGE)[1])
        assert window.get(state) == wanted
    window.run("bpy.ops.ed.undo()")
    assert window.get(state) == [False, False, True]


def test_an_offer_extracts_and_keeps_its_setting_in_one_undo_step(window):
    state = "[settings().denoise, 'Keypose' in action().name]"
    window.run('with within("VIEW_3D"): bpy.ops.keypose.remove_noise("INVOKE_DEFAULT", True)')
    window.until(IDLE)
    assert window.get(state) == [True, True]
    window.run("bpy.ops.ed.undo()")
    assert window.get(state) == [False, False]


def test_the_button_takes_the_selection_in_one_undo_step(window):
    window.run("""
import things
things.select(things.camera(), things.cube(), things.face())
bpy.ops.ed.undo_push()
""")
    count = "sum('Keypose' in action.name for action in bpy.data.actions)"
    window.settle()
    press(window, BUTTON)
    assert window.get(count) >= 3
    assert_marked(window, window.get("reported_frames()"))
    window.run("bpy.ops.ed.undo()")
    assert window.get(count) == 0


@pytest.mark.parametrize("key", ["v", "y"])
def test_a_pose_is_dragged_in_the_dope_sheet(window, key):
    before = script(window)
    window.run("bpy.context.scene.keypose.falloff = 15; bpy.ops.ed.undo_push()")
    frame = before[len(before) // 2]
    moved = [each + 3 * (each == frame) for each in before]
    untouched = pytest.approx(window.run(KEYS), abs=1e-5)
    _, bottom, _, height = window.box("DOPESHEET_EDITOR")

    def drag():
        window.move(window.get(f"x_of({frame})") - 1, bottom + height / 2)
        window.move(window.get(f"x_of({frame})"), bottom + height / 2)
        window.xdotool("key", f"shift+alt+{key}")
        for step in (-2, 3):
            window.move(window.get(f"x_of({frame + step})"), bottom + height / 2)
        window.until(f"{frame + 3} in {KEY_FRAMES}")

    drag()
    window.xdotool("key", "Escape")
    assert window.run(KEYS) == untouched
    drag()
    window.xdotool("click", 1)
    falloff_ends = [frame - 15, frame + 15] if key == "y" else []
    assert window.get(KEY_FRAMES) == sorted(moved + falloff_ends)
    window.xdotool("key", "ctrl+z")
    assert window.run(KEYS) == untouched


MAIN_POSES = """keypose.scene.results.key_frames(
    keypose.state.clips.clip_of(bpy.context.object), main_only=True
).tolist()"""


def grab(window, key):
    """Start a drag on the middle main pose. Returns all of them, that one, and the mouse's y."""
    script(window)
    poses = window.get(MAIN_POSES)
    frame = poses[len(poses) // 2]
    _, bottom, _, height = window.box("DOPESHEET_EDITOR")
    for nudge in (-1, 0):
        window.move(window.get(f"x_of({frame})") + nudge, bottom + height / 2)
    window.xdotool("key", f"shift+alt+{key}")
    return poses, frame, bottom + height / 2


@pytest.mark.parametrize("key", ["v", "y", "t"])
def test_a_drag_takes_a_typed_number(window, key):
    poses, frame, y = grab(window, key)
    window.xdotool("key", "2", "9", "9", "BackSpace", "BackSpace", "minus")
    window.move(window.get(f"x_of({frame + 9})"), y)
    window.xdotool("key", "Return")
    moved = [pose - 2 * (pose >= frame if key == "t" else pose == frame) for pose in poses]
    assert window.get(MAIN_POSES) == moved
    window.xdotool("key", "ctrl+z")
    assert window.get(MAIN_POSES) == poses
    window.xdotool("key", "ctrl+shift+z")
    assert window.get(MAIN_POSES) == moved


def test_shift_slows_a_drag(window):
    poses, frame, y = grab(window, "t")
    window.xdotool("keydown", "shift")
    window.move(window.get(f"x_of({frame + 30})"), y)
    window.xdotool("keyup", "shift")
    window.xdotool("click", 1)
    assert window.get(MAIN_POSES) == [pose + 3 * (pose >= frame) for pose in poses]


def test_retiming_stops_at_the_next_main_pose_until_the_wheel_sets_a_falloff(window):
    poses, frame, y = grab(window, "y")
    following = poses[poses.index(frame) + 1]
    window.move(window.get(f"x_of({following + 1})"), y)
    assert window.get(MAIN_POSES) == [following - 1 if pose == frame else pose for pose in poses]
    window.xdotool("click", "--repeat", 4, 4)
    window.xdotool("click", 1)
    assert following + 1 in window.get(MAIN_POSES)
    assert window.get("bpy.context.scene.keypose.falloff") > following - frame
    assert not window.get("bpy.context.scene.keypose.to_main_poses")


def test_the_strip_shows_an_edit_and_the_slider_keeps_it(window):
    def blue_columns():
        red, _, blue = timeline(window)[-38:-16].transpose(2, 0, 1)
        return np.flatnonzero(((blue > 200) & (red < 70)).any(0))

    press(window, BUTTON)
    assert not len(blue_columns())
    window.run("""
bpy.context.scene.frame_set(103)
bone = bpy.context.object.pose.bones["Upper"]
bone.rotation_quaternion.x += 0.6
bone.keyframe_insert("rotation_quaternion")
bpy.context.view_layer.update()
bpy.context.scene.frame_set(-5000)
bpy.ops.ed.undo_push()
""")
    window.until(lambda: len(blue_columns()))
    first, edit, last = window.get("[x_of(frame) for frame in (60, 103, 150)]")
    assert first < blue_columns()[0] < edit < blue_columns()[-1] < last
    size = "round(keypose.operators.edit_watch.change(bpy.context.object).worst)"
    before = window.get(size)
    window.move(*panel_row(window, SLIDER))
    window.drag(40)
    window.xdotool("mouseup", 1)
    window.until(
        "len(bpy.data.actions) == 3 and keypose.operators.edit_watch.change(bpy.context.object)"
    )
    assert 103 in window.get(KEY_FRAMES)
    assert window.get(size) == before
    window.run("with within('VIEW_3D'): bpy.ops.ed.undo()")
    window.until(
        "len(bpy.data.actions) == 2 and keypose.operators.edit_watch.change(bpy.context.object)"
    )
    assert window.get(size) == before


def test_contacts_are_changed_with_the_mouse_and_other_clicks_are_blenders(window):
    window.run("""
import walks
bpy.data.batch_remove(list(bpy.data.objects))
walks.fk_walk()
bpy.ops.keypose.extract()
with within("DOPESHEET_EDITOR"):
    bpy.ops.action.view_all()
    bpy.ops.action.select_all(action="DESELECT")
settings().set_contacts(bpy.context.object, {"Foot.L": [(10, 24)], "Foot.R": []})
settings().edit_contacts = True
bpy.ops.ed.undo_push()
""")
    _, bottom, _, height = window.box("DOPESHEET_EDITOR")
    row = bottom + window.run("""
from keypose.state import contact_rows
with within("DOPESHEET_EDITOR"):
    reply = contact_rows.rows(bpy.context, bpy.context.object).top - 8
""")

    def spans():
        return json.loads(window.get("settings().contacts_for(bpy.context.object)"))["Foot.L"]

    def drag(start, end, *keys):
        window.move(window.get(f"x_of({start})") - 1, row)
        window.move(window.get(f"x_of({start})"), row)
        window.xdotool("mousedown", 1)
        window.move(window.get(f"x_of({end})"), row)
        window.xdotool(*keys, "mouseup", 1)
        return spans()

    assert drag(24, 28) == [[10, 28]]
    assert drag(20, 15) == [[5, 23]]
    assert drag(40, 50) == [[5, 23], [40, 50]]
    assert drag(45, 60, "key", "Escape") == [[5, 23], [40, 50]]
    red, green, _ = window.screenshot()[round(row), window.get("[x_of(45), x_of(32)]")].T
    assert (green - red > 30).tolist() == [True, False]
    window.xdotool("keydown", "ctrl")
    window.click(window.get("x_of(12)"), row)
    window.xdotool("keyup", "ctrl")
    assert spans() == [[40, 50]]
    for earlier in ([[5, 23], [40, 50]], [[5, 23]], [[10, 28]]):
        window.xdotool("key", "ctrl+z")
        assert spans() == earlier

    keys = "(k for c in playback.curves_of(bpy.context.object) for k in c.keyframe_points)"
    selected = f"any(key.select_control_point for key in {keys})"
    assert not window.run(f"import playback; reply = {selected}")
    window.click(window.get("x_of(0)"), bottom + height - 35)
    assert window.run(f"import playback; reply = {selected}")
    assert spans() == [[10, 28]]
