"""Reports and refusals are true, and name the cause."""

import bpy
import numpy as np
import pytest
from extracting import extract, refuses, reload
from playback import curves_of
from rigs import armature, chain, key, new_slot

from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import gltf
from keypose.scene.actions import set_selected

slotted = pytest.mark.skipif(bpy.app.version < (4, 4), reason="actions have no slots")


@slotted
def test_the_only_slot_is_used_though_it_is_not_assigned(limb):
    frames = extract().keyed_frames
    bpy.ops.keypose.switch()
    limb.animation_data.action_slot = None
    assert extract().keyed_frames == frames
    assert limb.animation_data.action_slot


@slotted
def test_one_of_several_slots_must_be_assigned(limb):
    new_slot(limb)
    limb.animation_data.action_slot = None
    refuses("several slots")


@pytest.mark.parametrize("linked", ["armature", "action", "source"])
def test_a_missing_library_is_named(limb, linked, tmp_path):
    library = tmp_path / "assets.blend"
    bpy.data.libraries.write(str(library), {limb.data, limb.animation_data.action})
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.armatures, wanted.actions = ["Rig"], ["Take"]
    if linked == "armature":
        limb.data = wanted.armatures[0]
    else:
        limb.animation_data.action = wanted.actions[0]
    if linked == "source":
        extract()
    library.unlink()
    reload(tmp_path)
    refuses("assets.blend")


def test_a_skinned_mesh_without_faces_is_left_out_and_named(limb, tmp_path):
    body = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    bpy.context.scene.collection.objects.link(body)
    body.parent = body.modifiers.new("Skin", "ARMATURE").object = limb
    report = finish(gltf.export(limb, tmp_path / "a.glb", Options()))
    assert "Left out, for having no faces: Body" in report.notes


def test_keys_are_counted_as_they_are_and_growth_is_told():
    obj, rng = armature(chain(), mode="XYZ"), np.random.default_rng(0)
    for number, bone in enumerate(obj.pose.bones):
        key(bone, "rotation_euler", [1, 12 * number + 9, 60], rng.normal(0, 0.5, (3, 3)), "BEZIER")
    report = extract()
    after = sum(len(curve.keyframe_points) for curve in curves_of(obj))
    assert report.keys_removed == pytest.approx(1 - after / 36)
    assert f"The result has more keys than its source: {after} against 36" in report.notes


def test_only_bones_that_kept_a_result_are_said_to(limb):
    extract()
    assert extract(frame_start=10, frame_end=30).notes == []
    for bone in limb.pose.bones:
        set_selected(bone, bone.name == "Tip")
    assert "kept their earlier result" in extract(selected_only=True).notes[0]
