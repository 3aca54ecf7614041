"""Hold Contacts, by what Blender plays."""

import bpy
import numpy as np
import pytest
import rigs
from extracting import action_contents, contents, curve_of, extract, snapshot
from playback import Recording, curves_of, keys_of
from walks import FRAMES, fk_walk, ik_walk, move, rigify_fk_walk

from keypose.scene import results, subjects
from keypose.scene.actions import playing
from keypose.scene.actions.slots import set_selected
from keypose.scene.tools.holding import hold_contacts


def slips(source, report):
    """The worst error of each planted bone, in percent of rig size."""
    table, found = source.errors().table, {}
    for span in report.contacts:
        during = (source.frames >= span.start) & (source.frames <= span.end)
        worst = table[during, source.bones.index(span.name)].max()
        found[span.name] = max(found.get(span.name, 0), worst)
    return found


def holds(obj, edits, **options):
    source, action = Recording(obj, FRAMES, halfway=False), obj.animation_data.action
    before, report = action_contents(action), extract(**options)
    for name, offset in edits.items():
        move(obj, name, offset)
    assert len(slips(source, report)) == 2
    assert max(slips(source, report).values()) > 1
    assert bpy.ops.keypose.hold_contacts() == {"FINISHED"}
    assert max(slips(source, report).values()) <= 0.1
    assert action_contents(action) == before
    return source


@pytest.mark.parametrize(
    ("mode", "leg"),
    [("QUATERNION", "plain"), ("ZXY", "twist"), ("AXIS_ANGLE", "plain"), ("XYZ", "animal")],
)
def test_a_crouch_keeps_its_feet_planted(mode, leg):
    obj = fk_walk(mode, leg)
    source = holds(obj, {"Hips": (0.03, 0, -0.15)})
    played = source.play()
    foot, hip = (played[:, source.bones.index(name), 0] for name in ("Foot.L", "Leg0.L"))
    knee = played[:, source.bones.index("Leg2.L" if leg == "twist" else "Leg1.L"), 0]
    assert (np.cross(knee - hip, foot - knee)[:, 0] > 0).all(), "the knee flips"
    assert np.abs(foot - source.points[:, source.bones.index("Foot.L"), 0]).max() < 2
    assert max(len(keys_of(curve)) for curve in curves_of(obj)) < 0.7 * len(FRAMES)
    once = contents(curves_of(obj))
    assert hold_contacts(subjects.lead(obj)) == (0, [])
    assert contents(curves_of(obj)) == once


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_ik_controls_are_moved(output):
    holds(ik_walk(), {"Hips": (0, 0, -0.1), "Goal.L": (0.05, 0.05, 0.03)}, output=output)


@pytest.mark.parametrize("mode", ["QUATERNION", "YZX"])
def test_under_layers_the_detail_takes_the_correction(mode):
    obj = fk_walk(mode)
    source, report = Recording(obj, FRAMES, halfway=False), extract(output="LAYERS")
    assert hold_contacts(subjects.lead(obj)) == (0, [])
    move(obj, "Hips", (0, 0, -0.15), (30, 45))
    poses = contents(curves_of(obj))
    assert max(slips(source, report).values()) > 5
    bpy.ops.keypose.hold_contacts()
    assert max(slips(source, report).values()) <= 0.1
    assert contents(curves_of(obj)) == poses
    assert source.errors().table[:5].max() < 0.02


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_foot_without_curves_gets_them(output):
    obj = fk_walk()
    for curve in [curve for curve in curves_of(obj) if "Foot" in curve.data_path]:
        curves_of(obj).remove(curve)
    holds(obj, {"Hips": (0, 0, -0.1)}, output=output)


def test_contacts_follow_retiming():
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    frame = min(report.key_frames, key=lambda frame: abs(frame - 36))
    bpy.ops.keypose.retime_pose(frame=frame, to=frame + 6, falloff=20)
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    time, played = results.time_map(playing.current(obj)), source.play()
    for span in report.contacts:
        start, end = time.to_result([span.start, span.end])
        during, bone = (start <= FRAMES) & (end >= FRAMES), source.bones.index(span.name)
        for axis in range(3):
            was = np.interp(time.to_source(FRAMES), FRAMES, source.points[:, bone, 0, axis])
            assert np.abs(played[:, bone, 0, axis] - was)[during].max() < 0.1


def test_rigify_in_ik_mode():
    holds(rigs.rigify_walk(3), {"torso": (0, 0, -0.1), "foot_ik.R": (0.05, 0, 0.04)})


def test_rigify_in_fk_mode():
    holds(rigify_fk_walk(), {"torso": (0, 0, -0.1)}, output="LAYERS")


@pytest.mark.parametrize(
    ("walk", "moved", "chosen"),
    [(fk_walk, ["Hips"], "Leg1.R"), (ik_walk, ["Goal.L", "Goal.R"], "Goal.R")],
)
def test_only_the_selected_limb_is_held(walk, moved, chosen):
    obj = walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    for name in moved:
        move(obj, name, (0, 0.1, -0.03))
    for bone in obj.pose.bones:
        set_selected(bone, bone.name == chosen)
    bpy.ops.keypose.hold_contacts(selected_only=True)
    found = slips(source, report)
    assert found["Foot.R"] <= 0.1 < 5 < found["Foot.L"]


def test_it_says_where_a_limb_cannot_reach():
    obj = fk_walk()
    extract()
    move(obj, "Hips", (0, 0, 0.3), (30, 45))
    _, misses = hold_contacts(subjects.lead(obj))
    assert {miss.name for miss in misses} == {"Foot.L", "Foot.R"}
    assert all(20 < miss.start <= miss.end < 55 for miss in misses)


def test_a_source_is_refused():
    fk_walk()
    before = snapshot()
    with pytest.raises(RuntimeError, match="is a source"):
        bpy.ops.keypose.hold_contacts()
    assert snapshot() == before


def test_contacts_that_no_edit_has_moved_stay_as_they_were_fitted():
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract(tolerance=5)
    assert max(slips(source, report).values()) > 0.1
    fitted = contents(curves_of(obj))
    assert hold_contacts(subjects.lead(obj)) == (0, [])
    assert contents(curves_of(obj)) == fitted
    for point in curve_of(obj.pose.bones["Leg0.L"], "rotation_quaternion", 1).keyframe_points:
        point.co.y += 0.05
    hold_contacts(subjects.lead(obj))
    assert slips(source, report)["Foot.L"] <= 0.1
    now = contents(curves_of(obj))
    assert all(now[place] == fitted[place] for place in fitted if ".R" in place[0])


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_planted_hands_are_held(output):
    bones = rigs.limb(
        None, ["Hips", "Spine", "Chest", "Head"], *((0, -0.25 * i, 0.6) for i in range(5))
    )
    for side, x in (("L", 0.15), ("R", -0.15)):
        leg = (x, 0, 0.6), (x, -0.1, 0.33), (x, 0, 0.05), (x, -0.12, 0)
        arm = (x, -0.7, 0.6), (x, -0.6, 0.33), (x, -0.7, 0.05), (x, -0.82, 0)
        bones |= rigs.limb("Hips", [f"{name}.{side}" for name in ("Thigh", "Shin", "Foot")], *leg)
        bones |= rigs.limb("Chest", [f"{n}.{side}" for n in ("Arm", "Forearm", "Hand")], *arm)
    obj = rigs.armature(bones)
    rigs.key(obj.pose.bones["Hips"], "location", FRAMES, np.zeros((len(FRAMES), 3)))
    rigs.key(obj.pose.bones["Head"], "location", FRAMES, np.outer(np.sin(FRAMES / 6), (0.1, 0, 0)))
    source, report = Recording(obj, FRAMES, halfway=False), extract(output=output)
    move(obj, "Hips", (0, 0, -0.15))
    assert min(slips(source, report)[name] for name in ("Hand.L", "Hand.R")) > 5
    assert hold_contacts(subjects.lead(obj))[1] == []
    assert max(slips(source, report).values()) <= 0.1


@pytest.mark.parametrize("options", [{}, {"output": "LAYERS"}, {"frame_start": 5, "frame_end": 15}])
def test_contacts_that_an_edit_broke_are_held_after_another_extraction(options):
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    move(obj, "Hips", (0.1, 0, -0.15), (30, 45))
    assert extract(keep_edits=True, **options).contacts == report.contacts
    assert max(slips(source, report).values()) > 5
    bpy.ops.keypose.hold_contacts()
    assert max(slips(source, report).values()) <= 0.1


@pytest.mark.parametrize(
    ("walk", "output"), [(fk_walk, "REDUCE"), (fk_walk, "LAYERS"), (ik_walk, "REDUCE")]
)
def test_held_feet_survive_new_fits(walk, output):
    obj = walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract(output=output)
    move(obj, "Hips", (0, 0, -0.1))
    if walk is ik_walk:
        for side in "LR":
            move(obj, f"Goal.{side}", (0.05, 0, 0))
    bpy.ops.keypose.hold_contacts()
    if output == "LAYERS":
        bpy.ops.keypose.flatten()
        assert max(slips(source, report).values()) <= 0.1
    for tolerance in (2, 0.7):
        extract(keep_edits=True, tolerance=tolerance)
        assert max(slips(source, report).values()) <= 0.1


def test_a_foot_that_was_moved_after_its_hold_stays_moved():
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    move(obj, "Hips", (0.1, 0, 0))
    extract(keep_edits=True)
    assert min(slips(source, report).values()) > 4


@pytest.mark.parametrize("options", [{"lock_feet": True}, {"denoise": True}, {"loop": True}])
def test_held_feet_of_an_altered_motion_survive_a_new_fit(options):
    obj = fk_walk()
    report = extract(output="LAYERS", **options)
    altered = Recording(obj, FRAMES, halfway=False)
    extract(**options)
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    extract(keep_edits=True, tolerance=2, **options)
    assert max(slips(altered, report).values()) <= 0.1


def test_closing_a_loop_again_leaves_its_held_feet():
    obj = fk_walk()
    report = extract(output="LAYERS", loop=True)
    loop = Recording(obj, FRAMES, halfway=False)
    extract(loop=True)
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    extract(keep_edits=True, output="LAYERS", loop=True)
    assert max(slips(loop, report).values()) <= 0.01


def test_rigify_stays_held_through_a_new_fit():
    obj = rigs.rigify_walk(3)
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    move(obj, "foot_ik.R", (0.05, 0, 0.04))
    bpy.ops.keypose.hold_contacts()
    extract(keep_edits=True, tolerance=2)
    assert slips(source, report)["DEF-foot.R"] <= 0.1


def test_only_the_held_limbs_get_keys_and_none_is_a_key_pose():
    obj = fk_walk()
    extract()
    move(obj, "Hips", (0, 0, -0.15))
    clip, before = playing.current(obj), contents(curves_of(obj))
    poses, keyed = results.key_frames(clip), results.keyed_frames(clip)
    bpy.ops.keypose.hold_contacts()
    assert len(results.keyed_frames(clip)) > len(keyed)
    assert np.array_equal(results.key_frames(clip), poses)
    now = contents(curves_of(obj))
    changed = [place[0] for place in now if now[place] != before.get(place)]
    assert all("Leg" in path or "Foot" in path for path in changed)
    main_poses = results.key_frames(clip, main_only=True)
    extract(keep_edits=True)
    assert len(results.key_frames(playing.current(obj), main_only=True)) <= len(main_poses) + 2


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_a_swinging_foot_stays_above_the_floor(output):
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract(output=output)
    foot = source.bones.index("Foot.L")
    first, second, *_ = (span for span in report.contacts if span.name == "Foot.L")
    middle = (first.end + second.start) / 2
    floor = source.points[:, foot, :2, 2].min()
    frame = min((pose.frame for pose in report.main_poses), key=lambda at: abs(at - middle))
    move(obj, "Hips", (0, 0, -0.25), (frame, frame))
    assert source.play()[:, foot, :2, 2].min() < floor - 5
    bpy.ops.keypose.hold_contacts()
    assert source.play()[:, foot, :2, 2].min() > floor - 0.5  # in percent of rig size
    assert max(slips(source, report).values()) <= 0.1
    assert hold_contacts(subjects.lead(obj)) == (0, [])
