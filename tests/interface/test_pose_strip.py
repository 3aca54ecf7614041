"""The figures of the strip, and the names of the contact rows. `tests/window` clicks on them."""

import bpy
import control_rigs
import metarigs
import numpy as np
import pytest
import rigs
import twins
from extracting import extract, snapshot
from playback import curves_of
from strides import capture

import keypose
from keypose.core.steps import finish
from keypose.operators import pose_strip as watch
from keypose.scene.pictures import storyboard
from keypose.scene.playback.transforms import bone_ends
from keypose.state import contact_rows, limb_names, pose_strip
from keypose.state.clips import clip_of


def posed(obj):
    """Run the timer until it is done."""
    bpy.context.view_layer.update()
    while watch.tick() is not None:
        pass
    return watch._latest[watch._identity(obj)]


@pytest.mark.parametrize("ik", [False, True])
@pytest.mark.parametrize("options", [{}, {"output": "LAYERS"}, {"loop": True}])
def test_the_figures_are_the_main_poses_as_blender_plays_them(ik, options):
    obj = capture(ik=ik)
    report = extract(**options)
    figures = posed(obj)
    assert figures.frames.tolist() == pytest.approx([pose.frame for pose in report.main_poses])
    assert figures.ranks.tolist() == [pose.rank for pose in report.main_poses]
    played = finish(bone_ends(obj, clip_of(obj), figures.frames))
    wanted = finish(storyboard.sketches(obj, figures.frames, played))
    np.testing.assert_allclose(figures.sketches.lines, wanted.lines, atol=1e-3)
    assert 0.9 < figures.sketches.lines[..., 1].max() <= 1


@pytest.mark.parametrize("ik", [False, True])
def test_posing_leaves_the_file_and_an_unkeyed_pose_alone(ik):
    obj = capture(ik=ik)
    extract()
    bone = obj.pose.bones[0]
    bpy.context.view_layer.update()
    bone.location = (1, 2, 3)
    before = snapshot()
    posed(obj)
    assert snapshot() == before
    assert bone.location[:] == (1, 2, 3)


def test_the_figures_follow_an_edit_and_go_with_the_result():
    obj = capture()
    extract()
    before = posed(obj)
    assert posed(obj) is before
    for curve in curves_of(obj):
        if curve.data_path.endswith("rotation_quaternion") and curve.array_index == 1:
            curve.keyframe_points[0].co.y += 0.3
    obj.animation_data.action.update_tag()
    assert np.abs(posed(obj).sketches.lines[0] - before.sketches.lines[0]).max() > 0.1
    bpy.ops.keypose.switch()
    assert posed(obj) is None


def test_the_figures_follow_an_edit_of_an_ik_target():
    source, obj = twins.new_capture(), control_rigs.with_empties()
    keypose.retarget(source, obj)
    rigs.activate(obj)
    before, target = posed(obj), bpy.data.objects["GoalFoot.L"]
    curves_of(target).find("location", index=2).keyframe_points[0].co.y += 0.4
    target.animation_data.action.update_tag()
    assert np.abs(posed(obj).sketches.lines[0] - before.sketches.lines[0]).max() > 0.05


@pytest.mark.parametrize("seed", range(6))
def test_any_result_gets_a_figure_for_each_main_pose(seed):
    rng = np.random.default_rng([27, seed])
    obj = capture(rng.choice(["QUATERNION", "ZXY"]), root=seed % 3 == 0, ik=seed % 3 == 1)
    extract(
        output=rng.choice(["REDUCE", "LAYERS", "MARK"]),
        method=rng.choice(["PLAYBACK", "SUMMARY"]),
        target=rng.choice(["TOLERANCE", "COUNT"]),
    )
    figures = posed(obj)
    assert len(figures.frames) == len(figures.sketches.lines) > 1
    assert np.isfinite(figures.sketches.lines).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_figure_gives_way_only_to_a_better_one(seed):
    rng = np.random.default_rng(seed)
    centres, reaches = rng.uniform(0, 1000, 80), rng.uniform(5, 40, 80)
    ranks = rng.permutation(80)
    is_kept = np.isin(np.arange(80), pose_strip.uncrowded(centres, reaches, ranks))
    overlaps = np.abs(centres[:, None] - centres) < reaches[:, None] + reaches
    is_beaten = (overlaps & is_kept & (ranks < ranks[:, None])).any(1)
    assert is_kept.tolist() == (~is_beaten).tolist()
    assert len(pose_strip.uncrowded(4 * centres, reaches, ranks)) > is_kept.sum()


def test_contact_rows_are_named_by_the_body_and_not_by_its_bones():
    obj = capture()
    extract()
    feet = tuple(contact_rows.shown(obj, bpy.context.scene.keypose))
    assert limb_names.of(obj, feet) == {"Foot.L": "Left Foot", "Foot.R": "Right Foot"}
    for number, bone in enumerate(obj.data.bones[:]):
        bone.name = {"Foot.L": "b", "Foot.R": "a"}.get(bone.name, f"joint{number}")
    bpy.context.view_layer.update()
    assert limb_names.of(obj, ("a", "b")) == {"b": "Left Foot", "a": "Right Foot"}


def test_control_rigs_name_their_limbs_and_a_chain_has_none():
    names = limb_names.of(metarigs.generated(), ("DEF-foot.R", "DEF-hand.L"))
    assert names == {"DEF-foot.R": "Right Foot", "DEF-hand.L": "Left Hand"}
    assert limb_names.of(control_rigs.with_poles(), ("Foot.L",)) == {"Foot.L": "Left Foot"}
    assert limb_names.of(rigs.animate(rigs.armature(rigs.chain())), ("Lower",)) == {}
