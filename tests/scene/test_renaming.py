"""Blender renames a bone only in the action that plays. The other one must follow."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, extract
from playback import curves_of, go_to
from rigs import activate, key

from keypose.scene import results
from keypose.scene.actions import playing

RENAMES = {
    "one": [("Upper", 'Arm "L"\\1')],
    "swap": [("Upper", "Spare"), ("Lower", "Upper"), ("Spare", "Lower")],
    "handed on": [("Lower", "Forearm"), ("Upper", "Lower")],
}


def rename(obj, pairs):
    for old, new in pairs:
        obj.data.bones[old].name = new


def tails(obj):
    found = []
    for frame in range(1, 61, 3):
        go_to(frame)
        found.append([bone.tail[:] for bone in obj.pose.bones])
    return np.array(found)


def off(obj, wanted):
    """In percent of the limb's size."""
    return 50 * np.linalg.norm(tails(obj) - wanted, axis=-1).max()


@pytest.mark.parametrize("pairs", RENAMES.values(), ids=RENAMES)
@pytest.mark.parametrize("how", ["whole", "range", "constrained", "by hand"])
def test_extracting_follows_and_leaves_the_source_alone(limb, pairs, how):
    if how == "constrained":
        limb.pose.bones["Tip"].constraints.new("LIMIT_ROTATION")
    source, wanted = playing.current(limb), tails(limb)
    before = action_contents(source.action)
    extract()
    rename(limb, pairs)
    if how == "by hand":
        playing.assign(limb, source)
    for _ in range(2):
        extract(**({"frame_end": 30} if how == "range" else {}))
        assert off(limb, wanted) <= 1
    assert results.source_of(playing.current(limb)) == source
    assert action_contents(source.action) == before


@pytest.mark.parametrize("pairs", RENAMES.values(), ids=RENAMES)
def test_show_source_plays_under_the_new_names(limb, pairs):
    source, wanted = limb.animation_data.action, tails(limb)
    before = action_contents(source)
    bpy.context.scene.keypose.set_pinned(limb, [20])
    extract()
    result = limb.animation_data.action
    rename(limb, pairs)
    bpy.ops.keypose.switch()
    assert off(limb, wanted) == 0
    assert bpy.context.scene.keypose.pinned(limb) == (20,)
    bpy.ops.keypose.switch()
    assert limb.animation_data.action == result
    assert action_contents(source) == before
    assert source.use_fake_user


@pytest.mark.parametrize("pairs", RENAMES.values(), ids=RENAMES)
@pytest.mark.parametrize("operator", ["switch", "extract"])
def test_a_rename_while_the_source_shows_reaches_the_result(limb, pairs, operator):
    wanted = tails(limb)
    extract()
    bpy.ops.keypose.switch()
    rename(limb, pairs)
    getattr(bpy.ops.keypose, operator)()
    assert off(limb, wanted) <= 1
    extract()
    assert off(limb, wanted) <= 1


@pytest.mark.parametrize("change", ["new bone", "new rest pose", "deleted curves"])
def test_a_rename_is_told_from_other_changes(limb, change):
    extract()
    rename(limb, RENAMES["swap" if change != "new rest pose" else "one"])
    bpy.ops.object.mode_set(mode="EDIT")
    if change == "new bone":
        limb.data.edit_bones.new("Prop").tail = (0, 0, 0.1)
    elif change == "new rest pose":
        limb.data.edit_bones[1].tail.x += 0.01
    bpy.ops.object.mode_set(mode="OBJECT")
    wanted = tails(limb)
    if change == "deleted curves":
        for curve in [curve for curve in curves_of(limb) if "Lower" in curve.data_path]:
            curves_of(limb).remove(curve)
    extract()
    assert off(limb, wanted) <= 2


def test_a_rename_on_another_rig_that_plays_the_source_stops_no_bone(limb):
    wanted = tails(limb)
    extract()
    bpy.ops.object.duplicate()
    bpy.ops.keypose.switch()
    rename(bpy.context.object, RENAMES["one"])
    activate(limb)
    extract()
    assert off(limb, wanted) <= 1


def test_a_renamed_bones_other_curves_hold_no_key_poses(limb):
    bone = limb.pose.bones["Upper"]
    key(bone, "bbone_easein", range(1, 61), np.arange(60.0))
    frames = extract().key_frames
    bone.name = "Arm"
    assert results.key_frames(playing.current(limb)).tolist() == frames
    extract(frame_start=1)
    assert results.key_frames(playing.current(limb)).tolist() == frames


def rebuild(obj):
    """Change the hierarchy and every rest pose, as preparing for a game engine does."""
    bpy.ops.object.mode_set(mode="EDIT")
    bones = obj.data.edit_bones
    for bone in bones:
        bone.tail.x += 0.002
    top, root = bones[0], bones.new(f"Base {len(bones)}")
    root.tail, top.parent = (0, 0.1, 0), root
    bpy.ops.object.mode_set(mode="OBJECT")


@pytest.mark.parametrize("pairs", ["one", "handed on"])
@pytest.mark.parametrize("operators", ["extract", "switch", "switch switch"])
@pytest.mark.parametrize("source_shows", [False, True])
def test_renames_are_followed_through_a_rebuilt_rig(limb, pairs, operators, source_shows):
    extract()
    if source_shows:
        bpy.ops.keypose.switch()
    for some in (RENAMES[pairs], [(RENAMES[pairs][-1][1], "Again")]):
        rename(limb, some)
        rebuild(limb)
        wanted = tails(limb)
        for operator in operators.split():
            getattr(bpy.ops.keypose, operator)()
            assert off(limb, wanted) <= 2


def test_a_bone_that_replaces_another_takes_no_curves_from_the_rest(limb):
    extract()
    for curve in [curve for curve in curves_of(limb) if "Upper" in curve.data_path]:
        curves_of(limb).remove(curve)
    bpy.ops.object.mode_set(mode="EDIT")
    limb.data.edit_bones.remove(limb.data.edit_bones["Upper"])
    limb.data.edit_bones.new("Prop").tail = (0, 0, 0.1)
    bpy.ops.object.mode_set(mode="OBJECT")
    limb.pose.bones["Prop"].keyframe_insert("location")
    [note] = extract().notes
    assert (note.code, note.arguments) == ("NO_BONES", ("Upper",))
