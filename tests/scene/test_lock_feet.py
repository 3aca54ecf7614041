"""Lock Feet, by what Blender plays."""

import json

import bpy
import gaits
import numpy as np
import pytest
import rigs
from extracting import action_contents, extract, refuses, reload
from playback import Recording, curves_of, rig_size
from walks import FRAMES, fk_walk, ik_walk, move, rigify_fk_walk

from keypose.cli import arguments
from keypose.scene import results
from keypose.scene.actions import playing


def glide(obj, share, frames=FRAMES):
    """The whole figure goes further than its steps take it."""
    for bone in obj.pose.bones:
        if curves_of(obj).find(bone.path_from_id("location"), index=0) and not bone.parent:
            travel = share * gaits.hips(frames / 24) * (0, 1, 0)
            steps = travel @ np.array(bone.bone.matrix_local.to_3x3())
            for index in range(3):
                curve = curves_of(obj).find(bone.path_from_id("location"), index=index)
                for key, step in zip(curve.keyframe_points, steps[:, index], strict=True):
                    key.co.y += step
    obj.animation_data.action.update_tag()
    return obj


def paths(obj, name, frames=FRAMES):
    """(T, 2, 3): a bone's head and tail, in percent of rig size."""
    found, bone = [], obj.pose.bones[name]
    for frame in frames:
        bpy.context.scene.frame_set(int(frame))
        found.append([obj.matrix_world @ bone.head, obj.matrix_world @ bone.tail])
    return np.array(found) / rig_size(obj) * 100


def slide(obj, name, start, end):
    during = paths(obj, name, np.arange(np.ceil(start), np.floor(end) + 1))
    return np.linalg.norm(np.ptp(during, axis=0), axis=1).min()


def true_slides(obj):
    """During the walk's own stances, less a frame at each end."""
    return [
        slide(obj, f"Foot.{side}", start + 1, end - 1)
        for side, phase in gaits.PHASES.items()
        for start, end in gaits.stances(3, phase) * 24
        if end - start > 4
    ]


@pytest.mark.parametrize(
    ("walk", "share", "output"),
    [
        (lambda: fk_walk("ZXY"), 0.25, "REDUCE"),
        (lambda: fk_walk(leg="twist"), -0.2, "MARK"),
        (lambda: fk_walk(leg="animal"), 0.25, "LAYERS"),
        (ik_walk, 0.25, "REDUCE"),
    ],
)
def test_a_gliding_walk_is_planted(walk, share, output):
    obj = glide(walk(), share)
    source = obj.animation_data.action
    before, plain = action_contents(source), extract()
    assert np.median(true_slides(obj)) > 3
    assert "SLIDES" in [note.code for note in plain.notes]
    report = extract(lock_feet=True, output=output)
    assert max(true_slides(obj)) < 0.1
    assert len(report.contacts) == len(plain.contacts) == 6
    assert "SLIDES" not in [note.code for note in report.notes]
    assert report.from_raw.worst > 1
    assert action_contents(source) == before


def test_a_range_joins_the_frames_around_it():
    obj = glide(fk_walk(), 0.25)
    before = paths(obj, "Foot.L", [20, 40])
    extract(lock_feet=True, frame_start=20, frame_end=40, output="MARK")
    assert paths(obj, "Foot.L", [20, 40]) == pytest.approx(before, abs=0.01)
    assert slide(obj, "Foot.R", 24, 36) < 0.1


def test_a_planted_walk_is_left_as_it_is():
    fk_walk()
    assert not extract().notes
    assert extract(lock_feet=True, output="MARK").from_raw.worst < 1.5


@pytest.mark.parametrize("walk", [lambda: rigs.rigify_walk(3), rigify_fk_walk])
def test_rigify_is_planted_through_its_controls(walk):
    obj = walk()
    rigs.key(obj, "location", FRAMES, 0.15 * gaits.hips(FRAMES / 24) * (0, 1, 0))
    assert slide(obj, "DEF-foot.L", 10, 22) > 2
    report = extract(lock_feet=True, output="MARK")
    assert len(report.contacts) >= 5
    for each in report.contacts:
        names = each.name, each.name.replace("foot", "toe")
        assert min(slide(obj, name, each.start, each.end) for name in names) < 0.1


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_the_users_contacts_are_locked_pinned_held_and_saved(tmp_path, output):
    obj, settings = glide(fk_walk(), 0.2), bpy.context.scene.keypose
    settings.set_contacts(obj, {"Foot.L": [(10, 16), (14, 20)], "Foot.R": []})
    settings.lock_feet, settings.output = True, output
    report = extract(**settings.values_for(obj))
    assert [(each.name, each.start, each.end) for each in report.contacts] == [("Foot.L", 10, 20)]
    assert slide(obj, "Foot.L", 10, 20) < 0.1
    assert slide(obj, "Foot.L", 38, 50) > 3
    bpy.ops.keypose.pin_contacts()
    assert settings.pinned(obj) == (10, 20)
    bpy.ops.keypose.clear_pins()

    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    assert slide(obj, "Foot.L", 10, 20) < 0.3, "back to the locked place, not the sliding one"

    reload(tmp_path)
    stored = bpy.context.scene.keypose.contacts_for(bpy.context.object)
    assert json.loads(stored) == {"Foot.L": [[10, 20]], "Foot.R": []}
    bpy.ops.keypose.clear_contacts()
    assert not bpy.context.scene.keypose.pins


def test_hold_contacts_takes_the_users_contacts_at_once():
    obj = fk_walk()
    source = Recording(obj, FRAMES, halfway=False)
    extract()
    bpy.context.scene.keypose.set_contacts(obj, {"Foot.R": []})
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    errors = source.errors().table
    assert errors[10:20, source.bones.index("Foot.L")].max() < 0.1
    assert errors[:, source.bones.index("Foot.R")].min() > 3


def test_find_contacts_gives_each_foot_a_row():
    obj = fk_walk()
    bpy.ops.keypose.find_contacts()
    stored = json.loads(bpy.context.scene.keypose.contacts_for(obj))
    assert {name: len(spans) for name, spans in stored.items()} == {"Foot.L": 3, "Foot.R": 3}


def test_bad_contacts_are_refused():
    fk_walk()
    refuses("no foot or hand", contacts='{"Hips": [[1, 2]]}')
    for text in ("[1]", '{"Foot.L": [[5, 1]]}', '{"Foot.L": [[NaN, 1]]}', "Foot"):
        refuses("Contacts must be written like", contacts=text)


def test_batch_takes_both_options():
    words = ["a.bvh", "--out", "b", "--lock-feet", "--contacts", '{"Foot": []}']
    options = arguments.parse(words, "keypose")[1].options
    assert (options.lock_feet, options.contacts) == (True, '{"Foot": []}')


def test_flatten_keeps_the_lock_and_its_report():
    obj = glide(fk_walk(), 0.25)
    layered = extract(lock_feet=True, output="LAYERS")
    bpy.ops.keypose.flatten()
    assert max(true_slides(obj)) < 0.1
    report = results.report_of(playing.current(obj))
    assert report.locked
    assert report.from_raw == layered.from_raw
