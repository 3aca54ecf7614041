"""Root motion displaces nothing else in the file, and a rig can get a root bone."""

import bpy
import laps
import numpy as np
import pytest
import rigs
from extracting import action_contents, curve_of, extract, refuses, reload
from playback import go_to
from strides import FRAMES, capture

import keypose
from keypose.core.errors import KeyposeError
from keypose.scene.actions import Clip, clips, hand_to, held_by
from keypose.scene.subjects.roots import has_root

SOME = FRAMES[::15]


def placed(**options):
    obj = capture(**options)
    obj.location, obj.rotation_euler = (3, -2, 1), (0, 0, 0.7)
    bpy.context.view_layer.update()
    return obj


def choose(obj, clip):
    """As the Action Editor does."""
    hand_to(obj.animation_data, clip)


def plays(obj, points, within=1e-3):
    return np.abs(laps.played(obj, SOME) - points).max() < within


def path_of(obj):
    matrices = []
    for frame in SOME:
        go_to(frame)
        matrices.append(np.array(obj.matrix_world))
    return np.array(matrices)


def empty(parent):
    child = bpy.data.objects.new("Child", None)
    bpy.context.scene.collection.objects.link(child)
    child.parent, child.location = parent, (1, 0, 0)
    return child


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
@pytest.mark.parametrize("root", [False, True])
def test_other_actions_play_where_they_did(root, output, tmp_path):
    obj = placed(root=root)
    source, before = held_by(obj.animation_data), laps.played(obj, SOME)
    name, slot, contents = source.action.name, source.slot, action_contents(source.action)
    extract(root_motion="EXTRACT", output=output)
    result = held_by(obj.animation_data)
    for frame in (75, 31):
        go_to(frame)
        choose(obj, source)
        bpy.context.view_layer.update()
        assert plays(obj, before)
        choose(obj, result)
        bpy.context.view_layer.update()
        assert plays(obj, before, 1)
    obj = reload(tmp_path)
    choose(obj, Clip(bpy.data.actions[name], slot).copy())
    bpy.context.view_layer.update()
    assert plays(obj, before)
    assert action_contents(bpy.data.actions[name]) == contents


def test_the_source_in_a_strip_or_saved_at_once(tmp_path):
    obj = placed()
    data, before = obj.animation_data, laps.played(obj, SOME)
    source = held_by(data)
    extract(root_motion="EXTRACT")
    result = held_by(data)
    go_to(60)
    data.action, track = None, data.nla_tracks.new()
    hand_to(track.strips.new("Take", 0, source.action), source)
    assert plays(obj, before)
    data.nla_tracks.remove(track)
    choose(obj, result)
    go_to(60)
    choose(obj, source)
    assert plays(reload(tmp_path), before)


@pytest.mark.parametrize("at_once", [False, True])
def test_the_object_stays_where_the_user_moves_it(at_once, tmp_path):
    obj = placed()
    source = held_by(obj.animation_data)
    extract(root_motion="EXTRACT")
    result = held_by(obj.animation_data)
    go_to(60)
    choose(obj, source)
    if not at_once:
        go_to(10)
    obj.location = (7, 8, 0)
    moved = laps.played(obj, SOME)
    assert obj.location[:] == (7, 8, 0)
    choose(obj, result)
    go_to(50)
    obj = reload(tmp_path)
    bpy.ops.keypose.switch()
    assert plays(obj, moved)
    extract(root_motion="EXTRACT")
    assert plays(obj, moved, 1)


def test_a_duplicate_goes_home_too():
    obj = placed()
    source, before = held_by(obj.animation_data), laps.played(obj, SOME)
    extract(root_motion="EXTRACT")
    go_to(60)
    twin = obj.copy()
    bpy.context.scene.collection.objects.link(twin)
    bpy.context.view_layer.update()
    choose(twin, source)
    assert plays(twin, before)


@pytest.mark.parametrize("keyed", [False, True])
def test_children_stay_in_the_world_under_any_action(keyed):
    obj = placed()
    child, source = empty(obj), held_by(obj.animation_data)
    if keyed:
        rigs.key(child, "location", FRAMES, np.outer(FRAMES, (0, -0.04, 0)))
    before, path = laps.played(obj, SOME), path_of(child)
    assert extract(root_motion="EXTRACT").course.root == "root"
    assert plays(obj, before, 1)
    assert np.allclose(path_of(child), path, atol=0.01)
    choose(obj, source)
    assert np.allclose(path_of(child), path, atol=0.01)


def test_a_split_leaves_the_children_too():
    obj = placed()
    child = empty(obj)
    path = path_of(child)
    bpy.context.scene.timeline_markers.new("Second", frame=40)
    bpy.context.scene.keypose.root_motion = "EXTRACT"
    bpy.ops.keypose.split()
    for result in [action for action in bpy.data.actions if "keypose" in action]:
        choose(obj, clips(result)[0])
        assert np.allclose(path_of(child), path, atol=1e-4)
    assert "root" in obj.data.bones


def test_an_object_that_a_constraint_ties_to_the_rig_stays():
    obj, follower = placed(), empty(None)
    follower.constraints.new("CHILD_OF").target = obj
    path = path_of(follower)
    extract(root_motion="EXTRACT")
    assert np.allclose(path_of(follower), path, atol=1e-4)


def test_with_a_root_bone_the_source_may_follow_the_result_in_the_nla():
    obj = placed()
    data, before = obj.animation_data, laps.played(obj, SOME)
    source = held_by(data)
    keypose.add_root_bone(obj)
    extract(root_motion="EXTRACT")
    track = data.nla_tracks.new()
    for start, clip in ((-100, held_by(data)), (0, source)):
        hand_to(track.strips.new("Take", start, clip.action), clip)
    data.action = None
    go_to(-40)
    assert plays(obj, before)


@pytest.mark.parametrize("seed", range(6))
def test_any_rig_plays_as_before_with_a_root_bone(seed):
    rng = np.random.default_rng(seed)
    obj = rigs.armature(rigs.tree(12, seed, roots=3))
    obj.rotation_euler, obj.scale = rng.normal(size=3), rng.uniform(0.5, 2, 3)
    for bone in obj.data.bones:
        bone.use_local_location, bone.use_inherit_rotation = map(bool, rng.integers(2, size=2))
    rigs.animate(obj, seed=seed)

    def tails():
        go_to(20)
        return np.array([obj.pose.bones[name].tail for name in names])

    names = obj.pose.bones.keys()
    before = tails()
    keypose.add_root_bone(obj)
    assert np.allclose(tails(), before, atol=1e-3)


def test_a_skin_that_is_no_child_keeps_its_shape():
    obj = placed()
    mesh = rigs.skin(obj, each=2)
    mesh.parent, mesh.matrix_world = None, obj.matrix_world

    def vertices():
        go_to(70)
        evaluated = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return np.array([evaluated.matrix_world @ vertex.co for vertex in evaluated.data.vertices])

    before = vertices()
    extract(root_motion="EXTRACT")
    assert np.abs(vertices() - before).max() < 0.02


def test_a_refused_extraction_leaves_no_root_bone():
    obj = placed()
    empty(obj)
    curve_of(obj.pose.bones["Hips"], "location", 2).lock = True
    refuses('"Hips" cannot move', root_motion="EXTRACT")
    assert "root" not in obj.data.bones


@pytest.mark.parametrize("root", [False, True])
def test_an_unkeyed_bone_beside_the_body_stays(root):
    obj = placed(root=root)
    bpy.ops.object.mode_set(mode="EDIT")
    bone = obj.data.edit_bones.new("Stand")
    bone.head, bone.tail, bone.parent = (0.3, 0, 0), (0.3, -0.2, 0), obj.data.edit_bones.get("Root")
    bpy.ops.object.mode_set(mode="OBJECT")
    source, before = held_by(obj.animation_data), laps.played(obj, SOME)
    extract(root_motion="EXTRACT")
    assert plays(obj, before, 1)
    choose(obj, source)
    assert plays(obj, before)


@pytest.mark.parametrize("kind", ["plain", "ik", "whole chain", "not local", "pose mode"])
def test_a_new_root_bone_changes_no_pose_and_takes_the_travel(kind):
    obj = placed(ik=kind in {"ik", "whole chain"})
    for constraint in (c for bone in obj.pose.bones for c in bone.constraints if c.type == "IK"):
        constraint.chain_count *= kind != "whole chain"
    obj.data.bones["Hips"].use_local_location = kind != "not local"
    bpy.ops.object.mode_set(mode="POSE" if kind == "pose mode" else "OBJECT")
    before, mode = laps.played(obj, SOME), obj.mode
    assert not has_root(obj)
    assert bpy.ops.keypose.add_root_bone() == {"FINISHED"}
    root = obj.data.bones["root"]
    assert [bone for bone in obj.data.bones if not bone.parent] == [root]
    assert obj.mode == mode
    assert plays(obj, before, 0.05)
    if kind != "not local":
        assert root.head_local.length < 1e-6
        assert np.allclose(
            root.matrix_local.to_3x3(), [(1, 0, 0), (0, 0, -1), (0, 1, 0)], atol=1e-6
        )
    if kind != "whole chain":
        assert extract(root_motion="EXTRACT").course.root == "root"
        assert plays(obj, before, 1)
    with pytest.raises(KeyposeError, match="has a root bone already"):
        keypose.add_root_bone(obj)


def test_a_linked_rig_gets_no_root_bone(tmp_path):
    path = str(tmp_path / "rig.blend")
    bpy.data.libraries.write(path, {placed().data})
    with bpy.data.libraries.load(path, link=True) as (offered, linked):
        linked.armatures = offered.armatures
    obj = bpy.data.objects.new("Linked", linked.armatures[0])
    bpy.context.scene.collection.objects.link(obj)
    with pytest.raises(KeyposeError, match="is linked"):
        keypose.add_root_bone(obj)
