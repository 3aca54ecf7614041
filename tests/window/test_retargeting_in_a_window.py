"""The Retarget and Bake buttons, with a real mouse."""

import os

import bpy
import pytest
from fetch import MODULES
from motion_files import write_walk
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

# Rows of the panel, in pixels below the top of the sidebar.
RETARGET, BONE_MAP, SHOW_MAP, BAKE = 191, 251, 278, 166
FILES = 168
IDLE = "not keypose.state.status.now.running"
ACTIONS = "sorted(bpy.data.actions.keys())"
RETARGETED = ["figure", "figure on Hero", "figure on Hero Keypose"]
NEW_PAIR = """
import rigs, twins
for blocks in (bpy.data.objects, bpy.data.actions):
    bpy.data.batch_remove(list(blocks))
with within("VIEW_3D"):
    capture = twins.new_capture()
    hero = twins.twin_of(capture)
    {}
bpy.ops.ed.undo_push()
"""
NEW_HERO = """
import motion_files
for blocks in (bpy.data.objects, bpy.data.actions):
    bpy.data.batch_remove(list(blocks))
with within("VIEW_3D"):
    motion_files.new_hero()
# As after a click on the character in the viewport.
bpy.context.view_layer.objects.active = next(o for o in bpy.data.objects if o.type == "MESH")
bpy.ops.ed.undo_push()
"""
IN_DIALOG = """
dialog = bpy.context.window_manager.windows[1]
browser = dialog.screen.areas[0]
listing = next(part for part in browser.regions if part.type == "WINDOW")
with bpy.context.temp_override(window=dialog, area=browser, region=listing):
    {}
"""
SELECT_ALL = "bpy.ops.file.select_all(action='SELECT'); reply = len(bpy.context.selected_files)"


@pytest.fixture(scope="module")
def blender(host_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    with open_window([bpy.app.binary_path], host_command, folder, (1100, 700)) as window:
        window.run('area("VIEW_3D").spaces[0].show_region_ui = True')
        window.settle()
        window.run('region("VIEW_3D", "UI").active_panel_category = "Keypose"')
        yield window


@pytest.fixture
def window(blender):
    yield blender
    assert "Traceback" not in blender.log


def press(window, depth, across=0.5):
    window.settle()
    left, bottom, width, height = window.box("VIEW_3D", "UI")
    window.click(left + width * across, bottom + height - depth)
    window.until(IDLE)


@pytest.mark.parametrize("active", ["capture", "hero"])
def test_one_click_retargets_and_one_undo_takes_it_back(window, active):
    window.run(NEW_PAIR.format(f"rigs.activate({active})"))
    press(window, RETARGET)
    assert window.get(f"[bpy.context.object.name, {ACTIONS}]") == ["Hero", RETARGETED]
    window.xdotool("key", "ctrl+z")
    window.until(f"{ACTIONS} == ['figure']")
    assert window.get("bpy.data.objects['Hero'].animation_data is None")
    window.xdotool("key", "ctrl+shift+z")
    window.until(f"{ACTIONS} == {RETARGETED}")


def test_escape_takes_the_new_source_back(window):
    window.run(NEW_PAIR.format(""))
    window.run("""
from keypose.scene import extraction
def endless(*_, extraction=extraction, extract=extraction.extract):
    extraction.extract = extract
    while True:
        yield "Reading the action"
extraction.extract = endless
with within("VIEW_3D"):
    bpy.ops.keypose.retarget("INVOKE_DEFAULT", capture="figure")
""")
    window.until("'figure on Hero' in bpy.data.actions")
    window.xdotool("key", "Escape")
    window.until(IDLE)
    assert window.get(f"[{ACTIONS}, bpy.context.object.animation_data]") == [["figure"], None]


def test_a_constrained_rig_is_offered_a_bake(window):
    window.run(NEW_PAIR.format("twins.tie(hero, capture)"))
    press(window, BAKE)
    assert window.get("action().name") == "Hero baked Keypose"


def test_the_bone_map_is_shown(window):
    window.run(NEW_PAIR.format("rigs.activate(capture)"))
    press(window, BONE_MAP, across=0.25)
    press(window, SHOW_MAP)
    pair = "keypose.state.casting.cast(bpy.context)"
    assert window.get(f"keypose.state.bone_maps.shown(*{pair}).pairs[0]")[1:] == ["Hips", "my Hips"]


def test_files_picked_in_one_dialog_land_in_one_undo_step(window, tmp_path):
    for name in ("stroll", "walk"):
        write_walk(tmp_path / f"{name}.bvh")
    (tmp_path / "broken.fbx").write_text("no motion")
    window.run(NEW_HERO)
    window.settle()
    left, bottom, width, height = window.box("VIEW_3D", "UI")
    window.click(left + width / 2, bottom + height - FILES)
    window.until("len(bpy.context.window_manager.windows) == 2")
    window.run(IN_DIALOG.format(f"browser.spaces[0].params.directory = {bytes(tmp_path)!r}"))
    window.until(lambda: window.run(IN_DIALOG.format(SELECT_ALL)) == 3)
    window.run(IN_DIALOG.format("bpy.ops.file.execute()"))
    window.until(f"{ACTIONS} and {IDLE}")
    landed = ["stroll", "stroll Keypose", "walk", "walk Keypose"]
    assert window.get(f"[{ACTIONS}, len(bpy.data.objects)]") == [landed, 2]
    assert "broken.fbx" in window.log
    window.move(left - 200, bottom + 200)
    window.xdotool("key", "ctrl+z")
    window.until(f"{ACTIONS} == []")
    assert window.get("[len(bpy.data.objects), bpy.context.object.animation_data]") == [2, None]
    window.xdotool("key", "ctrl+shift+z")
    window.until(f"{ACTIONS} == {landed}")


def test_escape_takes_back_the_files_that_have_landed(window, tmp_path):
    write_walk(tmp_path / "walk.bvh")
    window.run(NEW_HERO)
    window.run(f"""
with within("VIEW_3D"):
    files = [{{"name": "walk.bvh"}}] * 500
    bpy.ops.keypose.retarget_files("INVOKE_DEFAULT", directory={str(tmp_path)!r}, files=files)
""")
    window.until("'walk 2 Keypose' in bpy.data.actions and keypose.state.status.now.done")
    window.xdotool("key", "Escape")
    window.until(IDLE)
    assert window.get(f"[{ACTIONS}, bpy.context.object.animation_data]") == [[], None]
