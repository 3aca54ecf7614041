"""Random characters, options and operators: no report claims what Blender does not play."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
import rigs
import things
import walks
from characters import FRAMES, PARTS, Scene, character
from extracting import extract, poses_of
from playback import Recording, assert_promise

import keypose
from keypose.core import pipeline
from keypose.scene import results, subjects
from keypose.scene.actions import playing
from keypose.scene.subjects import joints
from keypose.scene.tools.rekeying import remove_pose
from keypose.scene.tools.target import EditedResult

pytestmark = pytest.mark.slow

ROUNDING = 0.01  # percent, for a vehicle that gets far from the origin
LAYERED = 0.05  # what Blender's own blending of layers may add


def click(**options):
    return extract(scope="SELECTED", **options)


def assert_true(before, tolerance=None, slack=ROUNDING):
    """Bones and keyed things are within their own reports, and all within the tolerance."""
    for obj, error in before.errors().items():
        assert tolerance is None or error <= tolerance + slack, obj.name
        if report := (clip := playing.current(obj)) and results.report_of(clip):
            claimed = report.worst_error * report.rig_size / before.bones.size
            assert error <= claimed + slack, obj.name
    assert tolerance is None or before.bones.errors().slide <= tolerance / 2 + slack


def random_character(rng):
    return character(rng, [part for part in PARTS if rng.random() < 0.35])


@pytest.mark.parametrize("part", ["prop", "held", "targets", "vehicle", "parent"])
def test_the_whole_promise_holds_for_a_character(part):
    rig = character(np.random.default_rng(0), [part])
    source, scene = Recording(rig), Scene(rig)
    report = click()
    assert_true(scene, 1)
    assert max(source.shares(1).values()) <= 1
    assert len(report.main_poses) < len(FRAMES) / 2


@pytest.mark.parametrize("order", [1, -1])
def test_the_tolerance_holds_when_a_character_is_extracted_piece_by_piece(order):
    rig = character(np.random.default_rng(1), ["vehicle"])
    scene = Scene(rig)
    for obj in (rig, bpy.data.objects["Vehicle"])[::order]:
        keypose.extract(obj)
    assert scene.errors()[rig] <= 1


def test_the_tolerance_holds_for_a_rig_that_only_follows_markers():
    rig = character(np.random.default_rng(2), ["targets", "vehicle"])
    rig.animation_data_clear()
    scene = Scene(rig)
    things.select(*(obj for obj in bpy.context.scene.objects if obj.type == "EMPTY"))
    click()
    assert scene.errors()[rig] <= 1


def test_a_wrong_prediction_is_fitted_against_playback(monkeypatch):
    rig = character(np.random.default_rng(3), [])
    sensitivity = {"target": rig, "subtarget": "Arm.L", "mix_mode": "AFTER"}
    spaces = {"target_space": "LOCAL", "owner_space": "LOCAL"}
    for name in ("Forearm.L", "Hand.L", "Arm.R", "Forearm.R"):
        rigs.constrain(rig.pose.bones[name], "COPY_ROTATION", **sensitivity, **spaces)
    monkeypatch.setattr(joints, "_predicted", lambda _joints, _parents, plain: plain)
    source = Recording(rig)
    report = extract()
    errors = assert_promise(source, report.key_frames)
    assert report.worst_error == pytest.approx(errors.worst, abs=ROUNDING)


def test_a_report_that_stays_wrong_gives_way_to_playback(monkeypatch):
    rig, reduce = character(np.random.default_rng(4), []), pipeline.reduce

    def boasting(*arguments, **keywords):
        result = yield from reduce(*arguments, **keywords)
        return replace(result, report=replace(result.report, worst_error=0.001))

    monkeypatch.setattr(pipeline, "reduce", boasting)
    scene = Scene(rig)
    assert extract().worst_error == pytest.approx(scene.errors()[rig], abs=ROUNDING)


@pytest.mark.parametrize("seed", range(24))
def test_every_report_is_true(seed):
    rng = np.random.default_rng([20, seed])
    rig = random_character(rng)
    tolerance = rng.choice([0.5, 1, 3])
    options = {
        "tolerance": tolerance,
        "breakdowns": rng.choice(["DETAILS", "LIMBS", "NONE"]),
        "handles": rng.choice(["AUTO", "SMOOTH"]),
        "denoise": rng.random() < 0.2,
        "lock_feet": rng.random() < 0.2,
        "root_motion": rng.choice(["KEEP"] * 4 + ["IN_PLACE", "EXTRACT"]),
    }
    if rig.constraints and rig.parent:  # root motion is refused on two vehicles at once
        options["root_motion"] = "KEEP"
    if rng.random() < 0.2:
        options |= {"loop": True, "cycle": 0, "frame_start": 12, "frame_end": 60}
    if not (rig.constraints and rig.parent):
        options["from_origin"] = seed % 4 == 1
        # IK targets in the world cannot go round with the root.
        options["keep_turn"] = not any(bone.constraints for bone in rig.pose.bones)
    frames = FRAMES[12:61] if "loop" in options else FRAMES

    # Marked keys play the motion that the options ask for.
    click(output="MARK", **options)
    motion = Scene(rig, frames)
    if rng.random() < 0.2:
        click(**options | {"target": "COUNT", "count": 12})
        assert_true(motion)
    output = rng.choice(["REDUCE", "REDUCE", "LAYERS"])
    click(output=output, **options)
    assert_true(motion, tolerance, LAYERED if output == "LAYERS" else ROUNDING)

    walks.move(rig, "Hips", (0, 0, -0.03), np.add(rng.choice(poses_of(rig)[1:-1]), (-6, 6)))
    if output == "LAYERS":
        edited = Scene(rig, frames)
        bpy.ops.keypose.flatten(tolerance=tolerance)
        assert_true(edited, tolerance, LAYERED)
    elif rng.random() < 0.5:
        click(output="MARK", keep_edits=True, **options)
        edited = Scene(rig, frames)
        click(keep_edits=True, **options | {"tolerance": tolerance})
        assert_true(edited, tolerance)
    else:
        before = Recording(rig, frames, halfway=False)
        poses = results.key_frames(playing.current(rig))
        moved = remove_pose(EditedResult(subjects.lead(rig)), float(rng.choice(poses[1:-1])))
        assert before.errors().worst <= moved + ROUNDING


def test_a_report_includes_the_earlier_result_of_a_vehicle():
    rig = character(np.random.default_rng(5), ["vehicle"])
    scene = Scene(rig)
    keypose.extract(bpy.data.objects["Vehicle"], target="COUNT", count=3)
    report = keypose.extract(rig)
    assert report.worst_error == pytest.approx(scene.errors()[rig], rel=0.01)
    assert report.worst_error > 2
    assert "EARLIER_FOLLOWED" in [note.code for note in report.notes]
    assert len(report.main_poses) < len(FRAMES) / 2
