"""A figure gets a height, and all that belongs to it goes along."""

import bpy
import numpy as np
import pytest
import rigs
from mathutils import Matrix
from playback import curves_of, go_to, keys_of
from sample_motion import write_sample

import keypose
from keypose.core.errors import KeyposeError
from keypose.scene import files, height, results
from keypose.scene.actions import playing
from keypose.scene.importers.readers import Dialect
from keypose.state import sizes


def places(frames=(1, 9, 20)):
    """Of every bone, and of the axes' ends of every mesh."""
    rows = []
    for frame in frames:
        go_to(frame)
        for obj in sorted(bpy.context.scene.objects, key=lambda obj: obj.name):
            points = [bone.tail for bone in obj.pose.bones] if obj.pose else Matrix.Identity(3).row
            rows += [obj.matrix_world @ point for point in points if obj.type != "EMPTY"]
    return np.array(rows)


def giant():
    obj = rigs.armature(rigs.humanoid())
    obj.scale *= 90
    rigs.animate(obj, range(1, 21))
    return obj


def standing(obj):
    ends = [end for bone in obj.data.bones for end in (bone.head_local, bone.tail_local)]
    return np.ptp([(obj.matrix_world @ end).z for end in ends])


@pytest.mark.parametrize("up", ["Y", "Z", "-X"])
def test_the_height_is_the_same_whichever_axis_is_up(tmp_path, up):
    write_sample(path := tmp_path / "take.bvh")
    files.load(path)
    unscaled = standing(bpy.context.object)
    files.load(path, Dialect(up), height=1.6)
    assert bpy.context.object.scale[:] == pytest.approx([1.6 / unscaled] * 3, rel=0.01)


def test_a_folded_rest_pose_is_measured_along_its_bones():
    obj = rigs.armature(rigs.humanoid())
    upright = standing(obj)
    bpy.ops.object.mode_set(mode="EDIT")
    bones = obj.data.edit_bones
    hips = max(bone.head.z for bone in bones if bone.tail.z < bone.head.z - upright / 6)
    for bone in bones:
        bone.use_connect = False
    for end in (end for bone in bones for end in (bone.head, bone.tail) if end.z < hips):
        end.y, end.z = end.y + end.z - hips, hips  # it sits on the ground
    bpy.ops.object.mode_set(mode="OBJECT")
    assert standing(obj) < 0.6 * upright
    assert height.of(obj) == pytest.approx(upright, rel=0.04)


def test_an_animal_is_measured_on_all_fours():
    obj = rigs.armature(rigs.quadruped())
    assert height.of(obj) == pytest.approx(standing(obj), rel=1e-3)


@pytest.mark.parametrize("is_keyed", [False, True])
def test_the_whole_character_is_scaled_and_no_key_changes(is_keyed):
    obj = giant()
    if is_keyed:
        rigs.key(obj, "location", [1, 20], np.array([[0, 0, 0], [300, 50, 0]]))
    rigs.prop(obj, obj.data.bones[-1].name)
    held = rigs.cloud(np.eye(3), "Held")
    hold = held.constraints.new("CHILD_OF")
    hold.target, hold.subtarget, held.location = obj, obj.data.bones[3].name, (5, 0, 80)
    rigs.key(hold, "influence", [1, 9], np.array([[0], [1]]), "CONSTANT")
    before, keys = places(), [keys_of(curve) for curve in curves_of(obj)]
    factor = 1.75 / height.of(obj)
    rigs.activate(obj)
    assert sizes.implausible_height(obj) == pytest.approx(standing(obj), rel=1e-3)

    assert bpy.ops.keypose.set_height() == {"FINISHED"}
    assert places() == pytest.approx(before * factor, abs=1e-4)
    assert all(map(np.array_equal, keys, map(keys_of, curves_of(obj))))
    assert (obj.parent is not None) == is_keyed
    assert sizes.implausible_height(obj) is None
    files.set_height(obj, 1.2)
    assert standing(obj) == pytest.approx(1.2, rel=1e-3)


@pytest.mark.parametrize("options", [{"output": "LAYERS"}, {"root_motion": "EXTRACT"}])
def test_a_result_and_its_report_stay_true(options):
    obj = giant()
    old = keypose.extract(obj, **options)
    before, factor = places(), 1.75 / height.of(obj)
    files.set_height(obj, 1.75)
    result = playing.current(obj)
    new = results.report_of(result)
    assert places() == pytest.approx(before * factor, abs=1e-4)
    assert not results.is_edited(result)
    assert (new.rig_size, new.worst_error) == pytest.approx(
        (old.rig_size * factor, old.worst_error)
    )
    if old.course:
        assert new.course.speed == pytest.approx(old.course.speed * factor)
    assert keypose.extract(obj, **options).rig_size == pytest.approx(new.rig_size)


def test_opening_scales_only_what_it_adds(tmp_path):
    other = giant()
    write_sample(path := tmp_path / "take.bvh")
    bpy.ops.keypose.open_motion(filepath=str(path), height=1.9)
    assert standing(bpy.context.object) == pytest.approx(1.9, rel=0.01)
    assert other.scale[:] == (90, 90, 90)


@pytest.mark.parametrize("metres", [-1, np.nan, np.inf, "tall"])
def test_a_bad_height_changes_nothing(tmp_path, metres):
    obj = giant()
    write_sample(path := tmp_path / "take.bvh")
    for call, first in ((files.load, path), (files.add, path), (files.set_height, obj)):
        with pytest.raises(KeyposeError, match="height must be"):
            call(first, height=metres) if first is path else call(first, metres)
    assert (bpy.data.objects[:], obj.scale.x) == ([obj], 90)
