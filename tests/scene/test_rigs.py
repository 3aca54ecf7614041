"""The promise on the rigs that people bring."""

import bpy
import numpy as np
import pytest
from extracting import (
    contents,
    extract,
    keeps_promise,
    poses_of,
    reduces,
    reduces_with_mended_tails,
)
from motions import MODES, wander
from playback import Recording, assert_promise, curves_of, keys_of
from rigs import (
    activate,
    add_curve,
    animate,
    armature,
    chain,
    constrain,
    humanoid,
    key,
    quadruped,
    rigify,
    rigify_walk,
    tree,
)

pytestmark = pytest.mark.slow

FRAMES = np.arange(1, 61)


def noise(size, seed=0, columns=3):
    return wander(np.random.default_rng(seed), 60, size, columns=columns)


def mixamo():
    """Centimetres under an object scale of 0.01, with Y up and root motion on the object."""
    bones = {
        f"mixamorig:{name}": (parent and f"mixamorig:{parent}", *np.array(ends)[:, [0, 2, 1]] * 100)
        for name, (parent, *ends) in humanoid(fingers=True).items()
    }
    obj = armature(bones)
    obj.scale, obj.rotation_euler.x = (0.01, 0.01, 0.01), np.pi / 2
    names = list(bones)
    animate(obj, travel=10, bones=names[:-6])
    animate(obj, range(1, 35), seed=1, bones=names[-6:-4])
    animate(obj, [1], seed=2, bones=names[-4:-2])
    key(obj.pose.bones[1], "scale", [1], [1, 1, 1])
    key(obj, "location", FRAMES, noise(0.3))
    return obj


def test_a_mixamo_style_rig():
    assert reduces(mixamo()).rig_size == pytest.approx(1.75)


@pytest.mark.parametrize("kind", ["fbx", "gltf"])
def test_a_mixamo_style_rig_from_a_file(kind, tmp_path):
    mixamo()
    path = str(tmp_path / f"take.{kind.replace('gltf', 'glb')}")
    bpy.context.scene.frame_end, bpy.context.scene.render.fps = 60, 30
    getattr(bpy.ops.export_scene, kind)(filepath=path)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    getattr(bpy.ops.import_scene, kind)(filepath=path)
    (obj,) = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE")
    activate(obj)
    size = reduces_with_mended_tails(obj).rig_size
    assert size == pytest.approx(1.75, abs=0.01 if kind == "fbx" else 0.2)  # glTF has no ends


def test_mixed_rotation_modes():
    obj = armature(humanoid())
    for index, bone in enumerate(obj.pose.bones):
        bone.rotation_mode = MODES[index % len(MODES)]
    reduces(animate(obj))
    assert [bone.rotation_mode for bone in obj.pose.bones] == [*MODES, *MODES]


def test_curves_of_a_mode_that_is_not_in_use_change_nothing(limb):
    animate(armature(chain()))
    expected = extract().keyed_frames
    activate(limb)
    wild = np.random.default_rng(0).normal(size=(60, 3))
    leftover = contents(key(limb.pose.bones["Upper"], "rotation_euler", FRAMES, wild))
    assert reduces(limb).keyed_frames == expected
    assert leftover.items() <= contents(curves_of(limb)).items()


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "ZXY"])
def test_missing_components(mode):
    obj = animate(armature(chain(), mode=mode))
    bpy.context.scene.frame_set(30)  # leaves values behind where the curves go
    curves = curves_of(obj)
    for curve in list(curves)[::3]:
        curves.remove(curve)
    keeps_promise(obj) if mode == "AXIS_ANGLE" else reduces(obj)


def test_unnormalised_quaternions(limb):
    lengths = np.random.default_rng(0).uniform(0.2, 5, 60)
    for curve in list(curves_of(limb)):
        if curve.data_path.endswith("quaternion"):
            values = keys_of(curve)[:, 1] * lengths
            add_curve(limb, curve.data_path, curve.array_index, FRAMES, values)
    reduces(limb)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("use_inherit_rotation", False),
        ("use_local_location", False),
        ("inherit_scale", "NONE"),
        ("inherit_scale", "AVERAGE"),
        ("inherit_scale", "ALIGNED"),
        ("inherit_scale", "FIX_SHEAR"),
        ("inherit_scale", "FULL"),
    ],
)
def test_bones_that_inherit_in_other_ways(limb, name, value):
    setattr(limb.data.bones["Lower"], name, value)
    key(limb.pose.bones["Upper"], "scale", FRAMES, np.exp(noise(0.3)))
    key(limb.pose.bones["Lower"], "location", FRAMES, noise(0.1, seed=1))
    reduces(limb)


def test_connected_bones_ignore_their_location(limb):
    bpy.ops.object.mode_set(mode="EDIT")
    limb.data.edit_bones["Lower"].use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")
    key(limb.pose.bones["Lower"], "location", FRAMES, np.random.default_rng(0).normal(size=(60, 3)))
    reduces(limb)


@pytest.mark.parametrize("bones", [tree(12, roots=3), quadruped()], ids=["roots", "animal"])
def test_other_skeletons(bones):
    reduces(animate(armature(bones)))


@pytest.mark.parametrize("scale", [(1, 1, -1), (3, 0.5, 1), (1000, 1000, 1000)], ids=str)
def test_object_scales(limb, scale):
    limb.scale = scale
    reduces(limb)


def test_an_armature_on_a_moving_parent(limb):
    limb.parent = bpy.data.objects.new("Cart", None)
    bpy.context.scene.collection.objects.link(limb.parent)
    key(limb.parent, "rotation_euler", FRAMES, noise(0.5))
    limb.parent.scale = (0.1, 0.1, 0.1)
    reduces(limb)


def test_delta_transforms(limb):
    key(limb, "delta_location", FRAMES, noise(0.3))
    limb.delta_scale = (0.2, 0.2, 0.2)
    reduces(limb)


def test_an_armature_shown_in_its_rest_position(limb):
    limb.pose.bones["Lower"].constraints.new("LIMIT_ROTATION").use_limit_x = True
    source = Recording(limb)
    limb.data.pose_position = "REST"
    extract()
    assert limb.data.pose_position == "REST"
    limb.data.pose_position = "POSE"
    assert source.errors().worst <= 1


def controlled():
    """The chain with a control bone that lies far outside it."""
    obj = armature(chain() | {"Control": (None, (0.3, 0.3, 1.2), (0.3, 9, 1.2))}, mode="XYZ")
    obj.data.bones["Control"].use_deform = False
    return obj


def follow_control(bone, kind, **settings):
    return constrain(bone, kind, target=bone.id_data, subtarget="Control", **settings)


def reaching():
    obj = animate(controlled(), travel=0.15, bones=["Control"])
    follow_control(obj.pose.bones["Tip"], "IK", chain_count=3)
    return obj


def test_ik():
    assert reduces(reaching()).rig_size == pytest.approx(2)


@pytest.mark.parametrize("options", [{"target": "COUNT"}, {"method": "SUMMARY"}], ids=str)
def test_a_count_on_an_ik_rig_reports_what_blender_plays(options):
    source = Recording(reaching(), halfway=False)
    report = extract(count=6, **options)
    assert len(report.key_frames) == 6
    assert report.worst_error == pytest.approx(source.errors().worst, rel=1e-3)


@pytest.mark.parametrize("kind", ["COPY_ROTATION", "DAMPED_TRACK", "STRETCH_TO", "CHILD_OF"])
def test_constraints(kind):
    obj = animate(controlled(), travel=0.05)
    follow_control(obj.pose.bones["Upper"], kind)
    reduces(obj)


def test_a_constraint_whose_influence_is_animated():
    obj = animate(controlled())
    key(follow_control(obj.pose.bones["Upper"], "COPY_ROTATION"), "influence", [20, 40], [0, 1])
    reduces(obj)


def drive(bone, path, expression):
    driver = bone.driver_add("rotation_euler", 0).driver
    target = driver.variables.new().targets[0]
    target.id, target.data_path = bone.id_data, path
    driver.expression = expression


def test_a_driver_that_magnifies_a_small_control():
    obj = controlled()
    key(obj.pose.bones["Control"], "location", FRAMES, noise(0.005))
    drive(obj.pose.bones["Root"], 'pose.bones["Control"].location[0]', "var * 100")
    assert len(reduces(obj).keyed_frames) > 3


def test_a_driver_that_counts_whole_turns():
    obj = controlled()
    wrapped = (FRAMES / 4 + np.pi) % (2 * np.pi) - np.pi
    key(obj.pose.bones["Control"], "rotation_euler", FRAMES, wrapped)
    drive(obj.pose.bones["Root"], 'pose.bones["Control"].rotation_euler[0]', "var / 10")
    source = Recording(obj)
    assert len(extract().keyed_frames) < 30
    assert_promise(source, poses_of(obj))  # the only moving bone has keys on both sides of a wrap


def test_a_driver_that_reads_a_custom_property():
    obj = animate(controlled(), bones=["Lower"])
    obj["lean"] = 0.0
    key(obj, '["lean"]', FRAMES, noise(0.5, columns=1))
    drive(obj.pose.bones["Root"], '["lean"]', "var")
    reduces(obj)


def test_a_hidden_armature_with_constraints():
    obj = reaching()
    source = Recording(obj)
    obj.hide_viewport = True
    with bpy.context.temp_override(object=obj, active_object=obj):
        extract()
    assert obj.hide_viewport
    obj.hide_viewport = False
    assert source.errors().worst <= 1


def test_rigify_with_capture_baked_on_its_controls():
    assert 1.9 < reduces(rigify()).rig_size < 2.1


def test_a_walk_on_rigify_takes_few_keys_and_few_passes_of_playback():
    obj, played = rigify_walk(2), []
    source = Recording(obj)

    def note(scene, _depsgraph):
        played.append(scene.frame_current)

    bpy.app.handlers.frame_change_post.append(note)
    try:
        report = extract()
    finally:
        bpy.app.handlers.frame_change_post.remove(note)
    assert_promise(source, report.key_frames)
    feet = [curve for curve in curves_of(obj) if "foot_ik" in curve.data_path]
    assert max(len(keys_of(curve)) for curve in feet) <= 6 * 2
    # The source and the result take two passes each, with the half-way points.
    assert len(played) <= 8 * report.samples
