"""Hold Contacts, by what Blender plays."""

import bpy
import gaits
import numpy as np
import pytest
import rigs
from extracting import action_contents, contents, extract, snapshot
from playback import Recording, curves_of, keys_of

from keypose.scene import playing, results, subjects
from keypose.scene.actions.slots import set_selected
from keypose.scene.edit.holding import hold_contacts

FRAMES = np.arange(73)
LEGS = {
    "plain": [(0.95, 0), (0.5, -0.04), (0.08, 0)],
    "twist": [(0.95, 0), (0.725, -0.02), (0.5, -0.04), (0.29, -0.02), (0.08, 0)],
    "animal": [(0.95, 0), (0.65, -0.12), (0.35, 0.1), (0.08, 0)],
}


def ik_walk(mode="QUATERNION", leg="plain"):
    """A walk on an IK constraint for each leg."""
    bones = {name: bone for name, bone in rigs.humanoid().items() if name[:3] not in "ThiShiFoo"}
    for side, x in (("L", 0.1), ("R", -0.1)):
        points = [(x, y, z) for z, y in LEGS[leg]] + [(x, -0.18, 0)]
        names = [f"Leg{i}.{side}" for i in range(len(points) - 2)] + [f"Foot.{side}"]
        bones |= rigs.limb("Hips", names, *points) | {f"Goal.{side}": (None, *points[-2:])}
    obj, seconds = rigs.armature(bones, mode=mode), FRAMES / bpy.context.scene.render.fps
    paths = {"Hips": gaits.hips(seconds)}
    for side, phase in gaits.PHASES.items():
        paths[f"Goal.{side}"] = gaits.foot(seconds, phase)
        obj.data.bones[f"Goal.{side}"].use_deform = False
        foot = obj.pose.bones[f"Foot.{side}"]
        ik, copy = foot.parent.constraints.new("IK"), foot.constraints.new("COPY_ROTATION")
        ik.chain_count = len(LEGS[leg]) - 1
        for constraint in (ik, copy):
            constraint.target, constraint.subtarget = obj, f"Goal.{side}"
        for twist in (1, 3) if leg == "twist" else ():
            bone = obj.pose.bones[f"Leg{twist}.{side}"]
            bone.lock_ik_x = bone.lock_ik_y = bone.lock_ik_z = True
    for name, path in paths.items():
        bone = obj.pose.bones[name]
        rigs.key(bone, "location", FRAMES, path @ np.array(bone.bone.matrix_local.to_3x3()))
    return obj


def turns_of(obj, pairs):
    """For each bone, the turn from its parent that the bone it is paired with shows."""
    found = {name: [] for name in pairs}
    for frame in FRAMES.tolist():
        bpy.context.scene.frame_set(frame)
        for name, shown in pairs.items():
            bone = obj.pose.bones[shown]
            rest = bone.parent.bone.matrix_local.inverted() @ bone.bone.matrix_local
            w, *xyz = ((bone.parent.matrix @ rest).inverted() @ bone.matrix).to_quaternion()
            found[name].append([*xyz, w])
    return {name: rigs.Rotation.from_quat(turns) for name, turns in found.items()}


def fk_walk(mode="QUATERNION", leg="plain"):
    obj = ik_walk(mode, leg)
    names = [bone.name for bone in obj.pose.bones if bone.name.startswith(("Leg", "Foot"))]
    for name, turns in turns_of(obj, dict(zip(names, names, strict=True))).items():
        bone = obj.pose.bones[name]
        rigs.rotate(bone, FRAMES, turns)
        for constraint in bone.constraints[:]:
            bone.constraints.remove(constraint)
    return obj


def rigify_fk_walk():
    obj = rigs.rigify_walk(3)
    pairs = {f"{n}_fk.{s}": f"ORG-{n}.{s}" for n in ("thigh", "shin", "foot") for s in "LR"}
    for name, turns in turns_of(obj, pairs).items():
        rigs.rotate(obj.pose.bones[name], FRAMES, turns)
    for side in "LR":
        obj.pose.bones[f"thigh_parent.{side}"]["IK_FK"] = 1.0
    obj.update_tag()
    return obj


def move(obj, name, offset, frames=(-np.inf, np.inf)):
    """Move a bone's keys by a vector of the armature."""
    bone = obj.pose.bones[name]
    for index, step in enumerate(np.array(offset) @ np.array(bone.bone.matrix_local.to_3x3())):
        for key in curves_of(obj).find(bone.path_from_id("location"), index=index).keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.y += step * (frames[0] <= key.co.x <= frames[1])
    obj.animation_data.action.update_tag()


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


def test_only_the_selected_limb_is_held():
    obj = fk_walk()
    source, report = Recording(obj, FRAMES, halfway=False), extract()
    move(obj, "Hips", (0, 0, -0.1))
    for bone in obj.pose.bones:
        set_selected(bone, bone.name == "Leg1.R")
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
