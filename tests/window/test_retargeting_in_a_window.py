"""The Retarget and Bake buttons, with a real mouse."""

import os

import bpy
import pytest
from fetch import MODULES
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

# Rows of the panel, in pixels below the top of the sidebar.
RETARGET, BONE_MAP, SHOW_MAP, BAKE = {"capture": 191, "hero": 216}, 222, 275, 138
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


def press(window, depth):
    window.settle()
    left, bottom, width, height = window.box("VIEW_3D", "UI")
    window.click(left + width / 2, bottom + height - depth)
    window.until(IDLE)


@pytest.mark.parametrize("active", ["capture", "hero"])
def test_one_click_retargets_and_one_undo_takes_it_back(window, active):
    window.run(NEW_PAIR.format(f"rigs.activate({active})"))
    press(window, RETARGET[active])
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
    press(window, BONE_MAP)
    press(window, SHOW_MAP)
    pair = "keypose.state.casting.cast(bpy.context)"
    assert window.get(f"keypose.state.bone_maps.shown(*{pair}).pairs[0]")[1:] == ["Hips", "my Hips"]
