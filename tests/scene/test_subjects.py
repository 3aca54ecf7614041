"""Objects, cameras, shape keys and custom properties, measured by what Blender plays."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, extract, refuses, reload, snapshot
from playback import curves_of, keyed_frames
from things import FRAMES, bake, camera, cube, empty, face, linked, select, vertices, wave

import keypose
from keypose.scene import files, results, subjects
from keypose.scene.actions import playing
from keypose.scene.pictures import graph
from keypose.state.clips import clip_of

slotted = pytest.mark.skipif(bpy.app.version < (4, 4), reason="Slots came with Blender 4.4")


def played(read):
    found = []
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        found.append(read())
    return np.array(found)


def apart(one, other):
    return np.linalg.norm(one - other, axis=-1).max()


def is_reduced(block):
    return results.is_result(playing.current(block))


def is_sparse(block):
    return len(keyed_frames(curves_of(block))) < len(FRAMES) / 2


@pytest.mark.parametrize("constrained", [False, True])
def test_a_hierarchy_keeps_its_vertices_and_shares_its_key_poses(constrained):
    root, box = empty(), cube()
    box.parent = root
    if constrained:
        box.constraints.new("LIMIT_LOCATION").use_min_z = True
    before = played(lambda: vertices(box))
    report = keypose.extract(root)
    assert report.rig_size == pytest.approx(2)
    assert 0.005 < apart(before, played(lambda: vertices(box))) <= 0.02
    assert is_sparse(box)
    assert keyed_frames(curves_of(root)).tolist() == report.keyed_frames


def test_a_lone_empty_is_measured_by_its_path():
    obj = empty(reach=100)
    before = played(lambda: obj.matrix_world.translation[:])
    keypose.extract(obj)
    error = apart(before, played(lambda: obj.matrix_world.translation[:]))
    assert 0.001 < error / np.ptp(before, axis=0).max() <= 0.01
    assert is_sparse(obj)


def test_an_empty_that_only_turns():
    obj = empty(reach=0)
    before = played(lambda: obj.matrix_world.to_3x3().transposed())
    keypose.extract(obj)
    assert apart(before, played(lambda: obj.matrix_world.to_3x3().transposed())) <= 0.04
    assert is_sparse(obj)


@pytest.mark.parametrize(("reach", "flight"), [(0, 0), (1, 0), (1, 20)])
def test_a_camera_keeps_its_aim_and_framing(reach, flight):
    obj = camera(reach, flight)

    def read():
        return [*obj.matrix_world.to_3x3().col[2], *obj.matrix_world.translation, obj.data.lens]

    before = played(read)
    keypose.extract(obj)
    after = played(read)
    assert apart(before[:, :3], after[:, :3]) <= np.radians(0.3)
    assert apart(before[:, 3:6], after[:, 3:6]) <= np.radians(0.3) * obj.data.dof.focus_distance
    assert np.abs(after[:, 6] / before[:, 6] - 1).max() <= 0.01
    assert is_sparse(obj)
    assert is_sparse(obj.data)


@pytest.mark.parametrize("relative", [True, False])
def test_shape_keys_keep_their_vertices(relative):
    obj = face()
    shapes = obj.data.shape_keys
    shapes.key_blocks[2].relative_key = shapes.key_blocks[1]
    group = obj.vertex_groups.new(name="Half")
    group.add(range(4), 0.5, "REPLACE")
    shapes.key_blocks[3].vertex_group = group.name
    if not relative:
        shapes.use_relative = False
        shapes.animation_data_clear()
        bake(shapes, "eval_time", 15 + 12 * wave(0, 1)[:, 0])
    before = played(lambda: vertices(obj))
    keypose.extract(obj)
    assert 0.001 < apart(before, played(lambda: vertices(obj))) <= 0.02
    assert is_sparse(shapes)


def test_float_properties_are_reduced_and_others_pass_through(limb):
    bone = limb.pose.bones[0]
    bone['Sq"uash'], bone["Count"] = 0.0, 0
    bake(bone, '["Sq\\"uash"]', 40 * wave(1, 1)[:, 0])
    for frame in FRAMES:
        bone["Count"] = frame // 7
        bone.keyframe_insert('["Count"]', frame=frame)
    before = played(lambda: (bone['Sq"uash'], bone["Count"]))
    extract()
    errors = np.abs(before - played(lambda: (bone['Sq"uash'], bone["Count"]))).max(0)
    assert 0 < errors[0] <= 0.01 * np.ptp(before[:, 0])
    assert errors[1] == 0


@pytest.mark.parametrize("make", [cube, camera, face])
def test_every_kind_takes_every_option(make, tmp_path):
    obj = make()
    assert len(keypose.extract(obj, target="COUNT", count=9).key_frames) == 9
    assert len(keypose.extract(obj, method="SUMMARY", count=5).key_frames) == 5
    assert 33 in keypose.extract(obj, pins="33", output="MARK").key_frames
    assert 34 in keypose.extract(obj, pins=np.array([34])).key_frames
    assert keypose.extract(obj, frame_start=20, frame_end=60).key_frames[0] == 20
    select(obj)
    reload(tmp_path)
    shown = snapshot()
    for _ in range(2):
        assert bpy.ops.keypose.switch() == {"FINISHED"}
    assert snapshot() == shown
    assert bpy.ops.keypose.jump_to_worst() == {"FINISHED"}


def test_a_script_takes_the_active_object_and_a_click_the_selection(limb):
    head, box = face(), cube()
    head.parent = limb
    select(limb, box)
    extract()
    assert [*map(is_reduced, (limb, box, head.data.shape_keys))] == [True, False, False]
    extract(scope="SELECTED")
    assert all(map(is_reduced, (limb, box, head.data.shape_keys)))
    bpy.ops.keypose.switch()
    assert not is_reduced(head.data.shape_keys)


def test_a_selection_is_all_or_nothing():
    good, bad = camera(), cube()
    curves_of(bad)[0].keyframe_points[5].co.y = 1e20
    select(good, bad)
    refuses('"Cube".*too large', scope="SELECTED")


def test_a_rig_that_follows_empties_says_what_to_select(limb):
    limb.animation_data_clear()
    limb.pose.bones[0].constraints.new("COPY_LOCATION").target = empty()
    select(limb)
    refuses("Select what it follows: Tracker")


@slotted
def test_subjects_that_share_an_action_share_a_result(tmp_path):
    first = cube()
    source = first.animation_data.action
    crowd = [first, cube(1, source), cube(2, source)]
    before = action_contents(source)
    for obj in (*crowd, first):
        keypose.extract(obj)
    assert len(bpy.data.actions) == 2
    assert len(first.animation_data.action.slots) == 3
    assert all(map(is_sparse, crowd))
    assert action_contents(source) == before

    edited = curves_of(first)[0]
    edited.keyframe_points[0].co.y = 77
    keypose.extract(crowd[1], tolerance=3)
    keypose.extract(first)
    assert edited.keyframe_points[0].co.y == 77
    assert curves_of(first)[0].keyframe_points[0].co.y != 77
    reload(tmp_path)
    sources = {results.source_of(playing.current(obj)) for obj in bpy.data.objects}
    assert len(sources) == 3


def test_a_result_has_all_else_that_its_source_has():
    obj = cube()
    source = obj.animation_data.action
    source.pose_markers.new("Hit").frame = 12
    source.use_frame_range, source.frame_start, source.frame_end = True, 3, 70
    source["take"] = {"number": 4}
    first, second = curves_of(obj)[:2]
    noise, line = first.modifiers.new("NOISE"), second.modifiers.new("GENERATOR")
    noise.use_restricted_range, noise.frame_end, noise.frame_start = True, 50, 20
    line.poly_order, line.use_additive = 2, True
    line.coefficients[2] = 0.001
    keypose.extract(obj)
    result = obj.animation_data.action
    assert (result.pose_markers["Hit"].frame, *result.frame_range) == (12, 3, 70)
    assert result["take"]["number"] == 4
    for old, new in zip((first, second), curves_of(obj), strict=False):
        assert [*map(old.evaluate, FRAMES)] == [*map(new.evaluate, FRAMES)]


def test_a_file_lists_each_subject_once():
    cube().parent = empty()
    camera(), face()
    kinds = sorted(type(subject).__name__ for subject, _ in files.takes())
    assert kinds == ["Camera", "Objects", "ShapeKeys"]


@pytest.mark.parametrize("operator", ["extract", "switch"])
@pytest.mark.parametrize("change", ["rename", "move", "rename and add"])
def test_a_renamed_or_moved_shape_key_keeps_its_curve(operator, change):
    obj = face()
    before = played(lambda: vertices(obj))
    keypose.extract(obj)
    obj.active_shape_key_index = 1
    if change == "move":
        bpy.ops.object.shape_key_move(type="DOWN")
    else:
        obj.active_shape_key.name = 'Jaw "open"'
    if change == "rename and add":
        obj.shape_key_add(from_mix=False)
    getattr(bpy.ops.keypose, operator)()
    assert apart(before, played(lambda: vertices(obj))) <= 0.02


def test_a_collection_instance_is_measured_by_what_it_shows():
    bpy.ops.mesh.primitive_cube_add(size=20, location=(60, 0, 0))
    box, obj = bpy.context.object, empty()
    obj.instance_type, obj.instance_collection = "COLLECTION", bpy.data.collections.new("Prop")
    obj.instance_collection.objects.link(box)
    places = vertices(box)
    before = played(lambda: [obj.matrix_world @ place for place in places])
    assert keypose.extract(obj).rig_size == pytest.approx(20)
    assert apart(before, played(lambda: [obj.matrix_world @ place for place in places])) <= 0.2


def test_show_source_takes_the_selection_as_the_click_does():
    boxes = [cube(seed) for seed in range(3)]
    select(*boxes)
    extract(scope="SELECTED")
    bpy.ops.keypose.switch()
    assert [*map(is_reduced, boxes)] == [False, True, True]
    for shown in (True, False):
        bpy.ops.keypose.switch(scope="SELECTED")
        assert [*map(is_reduced, boxes)] == [shown] * 3


def test_the_panel_shows_the_key_poses_under_a_parent_that_has_none():
    box = cube()
    box.parent = linked("Switch", None)
    box.parent.keyframe_insert("hide_render", frame=1)
    report = keypose.extract(box)
    assert results.key_frames(clip_of(box)).tolist() == report.key_frames


@pytest.mark.parametrize("make", [cube, camera, face])
def test_a_graph_shows_the_curves_and_their_key_poses(make):
    obj = make()
    report = keypose.extract(obj, target="COUNT", count=5, pins=[30, 50, 70])
    subject = subjects.lead(obj)
    picture = graph.draw(subject, subject.clips())
    assert [float(label.number) for label in picture.labels] == report.key_frames
    assert len({stroke.colour for stroke in picture.strokes}) > 3
