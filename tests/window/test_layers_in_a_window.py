"""What needs Blender's own timers, drags and modal operators."""

import os

import bpy
import pytest
from fetch import MODULES
from window.remote import open_window

pytestmark = pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") in MODULES, reason="the bpy module has no window"
)

DATA = "bpy.context.object.animation_data"
STRIPS = f"[strip for track in {DATA}.nla_tracks for strip in track.strips]"
NEW_CLIP = """
import rigs
for blocks in (bpy.data.objects, bpy.data.actions):
    bpy.data.batch_remove(list(blocks))
rigs.animate(rigs.armature(rigs.chain()))
"""
EXTRACT = 'with within("VIEW_3D"): bpy.ops.keypose.extract({})'


@pytest.fixture(scope="module")
def blender(host_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    with open_window([bpy.app.binary_path], host_command, folder, (900, 600)) as window:
        yield window


@pytest.fixture
def window(blender):
    blender.run(NEW_CLIP)
    blender.settle()
    yield blender
    assert "Traceback" not in blender.log


def test_poses_that_are_assigned_get_their_detail(window):
    window.run(EXTRACT.format('output="LAYERS"'))
    poses = window.get(f"{DATA}.action.name")
    window.run('with within("VIEW_3D"): bpy.ops.keypose.switch()')
    window.settle()
    assert window.get(f"len({STRIPS})") == 0
    window.run(f"{DATA}.action = bpy.data.actions[{poses!r}]")
    window.until(f"len({STRIPS}) == 1 and {DATA}.action_blend_type == 'COMBINE'")


def test_the_detail_follows_a_strip_that_is_dragged(window):
    window.run(f"{DATA}.nla_tracks.new().strips.new('Own', 1, {DATA}.action); {DATA}.action = None")
    window.run(EXTRACT.format('output="LAYERS"'))
    window.run(f'{STRIPS}[0].select = True; area("DOPESHEET_EDITOR").ui_type = "NLA_EDITOR"')
    left, bottom, width, height = window.box("NLA_EDITOR")
    window.move(left + width / 2, bottom + height / 2)
    window.move(left + width / 2 + 2, bottom + height / 2)
    for key in ("g", "2", "0", "Return"):
        window.xdotool("key", key)
    window.until(f"[strip.frame_start for strip in {STRIPS}] == [21, 21]")


def test_a_click_that_runs_out_of_memory_ends_with_a_message(window):
    window.run("""
from keypose.core import pipeline
def run_out(*_, reduce=pipeline.reduce, pipeline=pipeline, **__):
    pipeline.reduce = reduce
    raise MemoryError
pipeline.reduce = run_out
said = bpy.app.driver_namespace["said"] = []
keypose.operators.guarding.translate = lambda text, _, said=said: said.append(text) or str(text)
""")
    window.run(EXTRACT.format('"INVOKE_DEFAULT"'))
    window.until("'not enough memory' in str(bpy.app.driver_namespace['said'])")
    assert window.get("[len(keypose.state.status.now.running), len(bpy.data.actions)]") == [0, 1]
    window.xdotool("key", "Escape")  # closes the message, which would take the next test's keys


def test_the_detail_follows_keys_that_are_dragged_cancelled_and_undone(window):
    window.run(EXTRACT.format('output="LAYERS"'))
    window.run("""
bpy.context.screen.areas[[a.ui_type in {"TIMELINE", "NLA_EDITOR"} for a in
    bpy.context.screen.areas].index(True)].ui_type = "DOPESHEET"
area("DOPESHEET_EDITOR").spaces.active.dopesheet.show_only_selected = False
with within("DOPESHEET_EDITOR"): bpy.ops.action.select_all(action="SELECT")
bpy.ops.ed.undo_push()
""")
    left, bottom, width, height = window.box("DOPESHEET_EDITOR")
    window.move(left + width / 2, bottom + height / 2)
    window.move(left + width / 2 + 2, bottom + height / 2)
    for presses, start in (
        (("g", "7"), 8),
        (("Escape",), 1),
        (("g", "2", "0", "Return"), 21),
        (("ctrl+z",), 1),
        (("ctrl+shift+z",), 21),
    ):
        for key in presses:
            window.xdotool("key", key)
        window.until(f"{STRIPS}[0].frame_start == {start}")
