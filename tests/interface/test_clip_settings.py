"""Clean-up, loops and ranges belong to their clip."""

from unittest.mock import MagicMock

import bpy
import numpy as np
import pytest
import rigs
import things
import walks
from extracting import extract, poses_of, reload
from playback import Recording
from strides import FRAMES, PERIOD, capture

from keypose.operators.clip_settings import DEFAULTS
from keypose.scene import results
from keypose.scene.actions import playing
from keypose.state.clips import clip_of
from keypose.ui.in_effect import as_made, in_effect, pending

CHANGED = {
    "denoise": True,
    "denoise_strength": 2,
    "lock_feet": True,
    "loop": True,
    "cycle": 2,
    "root_motion": "IN_PLACE",
    "root_forward": False,
    "root_sideways": False,
    "root_up": False,
    "root_turn": False,
    "travel_from_feet": True,
    "keep_turn": True,
    "from_origin": True,
    "face_forward": False,
    "use_range": True,
    "frame_start": 5,
    "frame_end": 50,
}


def panel():
    return bpy.context.scene.keypose


def shown():
    return {name: getattr(panel(), name) for name in DEFAULTS}


def change(**values):
    for name, value in values.items():
        setattr(panel(), name, value)


def click():
    return extract(scope="SELECTED", **panel().values_for(bpy.context.object))


def report_of(obj):
    return results.report_of(playing.current(obj))


def chain():
    return rigs.animate(rigs.armature(rigs.chain()))


def held_by(walker):
    prop = things.cube()
    prop.parent, prop.parent_type, prop.parent_bone = walker, "BONE", "Chest"
    rigs.key(prop, "location", FRAMES, np.outer(np.sin(2 * np.pi * FRAMES / PERIOD), (0.1, 0, 0)))
    return prop


def test_the_panel_shows_the_active_clip_and_the_file_keeps_each(tmp_path):
    obj = chain()
    first = obj.animation_data.action
    first.name, first.use_fake_user = "First", True
    change(**CHANGED, tolerance=3)
    rigs.new_action(obj)
    rigs.animate(obj)
    assert (shown(), panel().tolerance) == (DEFAULTS, 3)
    obj = reload(tmp_path)
    assert shown() == DEFAULTS
    obj.animation_data.action = bpy.data.actions["First"]
    assert shown() == CHANGED


def test_without_a_clip_the_panel_has_the_defaults():
    change(**CHANGED)
    chain()
    assert shown() == DEFAULTS


def test_the_next_clip_plays_whole_and_unchanged():
    walker = capture()
    change(denoise=True, root_motion="IN_PLACE", use_range=True, frame_start=5, frame_end=70)
    bpy.ops.keypose.use_cycle()
    other = chain()
    rigs.add_noise(other, 0.02)
    things.select(other)
    source = Recording(other)
    assert click().samples == 60
    assert source.errors().worst <= 1
    things.select(walker)
    assert panel().loop
    bpy.ops.keypose.switch()
    assert panel().loop


@pytest.mark.parametrize("active", range(3))
def test_each_selected_clip_has_its_own_and_a_prop_its_characters(active):
    walker = capture()
    change(loop=True)
    prop = held_by(walker)
    other = chain()
    change(denoise=True, use_range=True, frame_start=11, frame_end=40)
    objects = [walker, other, prop]
    things.select(objects.pop(active), *objects)
    click()
    first, last = np.array(poses_of(walker))[[0, -1]]
    assert last - first == PERIOD
    assert np.array(poses_of(prop))[[0, -1]].tolist() == [first, last]
    assert "DENOISED" not in [note.code for note in report_of(walker).notes]
    report = report_of(other)
    assert (report.course, report.key_frames[0], report.key_frames[-1]) == (None, 11, 40)
    assert "DENOISED" in [note.code for note in report.notes]


def following(walker):
    prop = things.cube()
    constraint = prop.constraints.new("CHILD_OF")
    constraint.target, constraint.subtarget = walker, "Chest"
    return prop


def followed_by(walker):
    target = things.empty()
    rigs.constrain(walker.pose.bones["Chest"], "DAMPED_TRACK", target=target)
    return target


@pytest.mark.parametrize("part", [held_by, following, followed_by])
def test_a_part_of_a_character_shows_and_sets_the_characters(part):
    walker, bystander = capture(), things.cube()
    things.select(part(walker))
    change(loop=True)
    things.select(walker)
    assert panel().loop
    things.select(bystander)
    assert not panel().loop


def test_a_click_on_a_prop_alone_keeps_it_on_its_characters_cycle():
    walker = capture()
    change(loop=True, cycle=2)
    prop = held_by(walker)
    things.select(prop)
    click()
    first, *_, last = poses_of(prop)
    course = report_of(walker).course
    assert (first, last) == (course.start, course.end)


def listed():
    """The result box's switches: each row's icon and text, and the operator of its button."""
    layout = MagicMock()
    column = layout.column()
    column.enum_item_name.side_effect = bpy.types.UILayout.enum_item_name
    rows = []
    column.row.side_effect = lambda **_: rows.append(MagicMock()) or rows[-1]
    clip = clip_of(bpy.context.object)
    made = as_made(clip, panel())
    in_effect(layout, made, pending(clip, made, panel()), panel())
    return {
        (row.label.call_args.kwargs["icon"], row.label.call_args.kwargs["text"]): (
            row.operator.call_args and row.operator.call_args.args[0]
        )
        for row in rows
    }


def test_the_closed_panel_lists_what_is_on_and_its_buttons_switch_that_off():
    chain()
    change(**CHANGED, selected_only=True)
    buttons = listed()
    assert len(buttons) == 8
    for text in (
        "Loop",
        "Root Motion: In Place",
        "Noisy Capture",
        "Lock Feet",
        "Travel from Feet",
        "Start at Origin",
    ):
        getattr(bpy.ops.keypose, buttons.pop(("ADD", text)).removeprefix("keypose."))()
        assert listed() == buttons
    assert not panel().options_for(bpy.context.object).alters


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("denoise", "Noisy Capture"),
        ("lock_feet", "Lock Feet"),
        ("loop", "Loop"),
        ("from_origin", "Start at Origin"),
        ("travel_from_feet", "Travel from Feet"),
        ("use_layers", "Layers"),
    ],
)
def test_the_result_shows_how_it_was_made_and_what_differs_now(name, label):
    walks.fk_walk()
    change(**{name: True})
    click()
    assert list(listed()) == [("CHECKMARK", label)]
    change(**{name: False})
    assert list(listed()) == [("CHECKMARK", label), ("REMOVE", f"{label} is off")]
    click()
    assert not listed()


def test_a_setting_that_was_changed_later_is_not_said_to_be_in_the_result():
    walks.fk_walk()
    change(lock_feet=True)
    click()
    change(denoise=True, tolerance=2)
    later = [("ADD", "Noisy Capture"), ("ADD", "Tolerance: 2")]
    assert list(listed()) == [("CHECKMARK", "Lock Feet"), *later]


def test_layers_gives_no_warning(capfd):
    chain()
    change(use_layers=True)
    click()
    assert panel().output == "LAYERS"
    assert "Flatten" not in "".join(capfd.readouterr())


def test_an_offer_is_for_the_active_clip_alone():
    other, walker = chain(), capture()
    things.select(walker, other)
    bpy.ops.keypose.use_cycle()
    assert report_of(walker).course.is_loop
    assert report_of(other).course is None


def test_a_scripts_options_hold_for_all_that_is_selected():
    first = chain()
    change(use_range=True, frame_start=11, frame_end=40)
    second = chain()
    things.select(second, first)
    extract(scope="SELECTED", denoise=True)
    for obj in (first, second):
        assert report_of(obj).from_raw
        assert report_of(obj).samples == 60


def test_the_clips_of_a_split_start_as_it_made_them():
    capture()
    for name, frame in (("Walk", 0), ("Step", 62)):
        bpy.context.scene.timeline_markers.new(name, frame=frame)
    made = {"denoise": True, "denoise_strength": 2, "root_motion": "IN_PLACE"}
    change(**made, loop=True)
    bpy.ops.keypose.split()
    change(denoise=False, root_motion="KEEP")
    bpy.ops.keypose.show_clip(name="Step")
    assert shown() == DEFAULTS | made
    bpy.ops.keypose.show_clip(name="Walk")
    assert shown() == DEFAULTS | made | {"loop": True}
    change(loop=False)
    assert shown() == DEFAULTS | made
    assert not click().course.is_loop
