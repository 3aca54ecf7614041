"""Meshes, props and made-up tails, by what Blender evaluates."""

import bpy
import numpy as np
import pytest
from extracting import extract, keeps_promise, reduces, reduces_with_mended_tails
from playback import Recording, assert_promise
from rigs import animate, armature, chain, cloud, humanoid, key, prop, skin

from keypose.scene.subjects.armature import read_rig

FRAMES = np.arange(1, 61)


@pytest.fixture
def rig():
    obj = armature(chain())
    return animate(obj, FRAMES, swing=0.15, pace=5)


def moved(mesh):
    mesh.location, mesh.rotation_euler.z, mesh.scale = (0.5, 0, 0), 1, (3, 3, 1)


def mirrored(mesh):
    mesh.modifiers.new("Mirror", "MIRROR").mirror_object = plane = cloud([])
    plane.location.x = 0.8
    mesh.modifiers.move(1, 0)


def thickened(mesh):
    count = len(mesh.data.vertices)
    mesh.data.loops.add(count)
    mesh.data.polygons.add(count // 3)
    mesh.data.loops.foreach_set("vertex_index", range(count))
    mesh.data.polygons.foreach_set("loop_start", range(0, count, 3))
    mesh.data.update(calc_edges=True)
    for group in mesh.vertex_groups:
        group.remove(range(count))
    for vertex in range(count):
        mesh.vertex_groups[vertex // 12].add([vertex], 1, "REPLACE")
    mesh.modifiers.new("Subdivision", "SUBSURF")
    mesh.modifiers.new("Solidify", "SOLIDIFY").thickness = 1


def enveloped(mesh):
    moved(mesh)
    mesh.vertex_groups.clear()
    mesh.modifiers[0].use_bone_envelopes = True
    for bone in mesh.parent.data.bones:
        bone.envelope_distance = 1.5


def deformed_twice(mesh):
    mesh.modifiers.new("Again", "ARMATURE").object = mesh.parent


def shaped(mesh):
    mesh.shape_key_add()
    shape = mesh.shape_key_add()
    shape.value = 1
    for point in shape.data:
        point.co.x += 1.5
    return shape


@pytest.mark.parametrize("change", [moved, mirrored, thickened, enveloped, deformed_twice, shaped])
def test_every_vertex_keeps_the_tolerance(rig, change):
    change(skin(rig))
    blocks = bpy.data.objects, bpy.data.meshes, bpy.data.shape_keys, bpy.data.node_groups
    before = [len(each) for each in blocks]
    keeps_promise(rig)
    assert [len(each) for each in blocks] == before


def test_bones_and_shape_keys_share_the_tolerance(rig):
    mesh = skin(rig, 0.4)
    shape = shaped(mesh)
    for frame in FRAMES:
        shape.value = 0.5 + 0.3 * np.sin(frame / 6)
        shape.keyframe_insert("value", frame=frame)
    dense, source = mesh.data.shape_keys.animation_data.action, Recording(rig)
    report = extract(scope="SELECTED")
    assert mesh.data.shape_keys.animation_data.action != dense
    assert_promise(source, report.key_frames)


@pytest.mark.parametrize("handles", ["AUTO", "TANGENT", "ABSOLUTE"])
def test_bendy_bones(handles):
    obj = armature(chain())
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in obj.data.edit_bones[1:]:
        bone.use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in obj.data.bones:
        bone.use_deform, bone.bbone_segments = bone.name == "Upper", 8
    bendy = obj.data.bones["Upper"]
    bendy.bbone_handle_type_start = bendy.bbone_handle_type_end = handles
    bendy.bbone_custom_handle_start = obj.data.bones["Root"]
    bendy.bbone_custom_handle_end = obj.data.bones["Tip" if handles == "ABSOLUTE" else "Lower"]
    skin(animate(obj, FRAMES, swing=0.2), 0.2)
    keeps_promise(obj)


def test_faint_weights_cost_few_keys(rig):
    mesh = skin(rig, 0.02)
    clean = len(extract().keyed_frames)
    for group in mesh.vertex_groups:
        group.add(range(len(mesh.data.vertices)), 1e-6, "ADD")
    assert len(extract().keyed_frames) <= clean + 1


@pytest.mark.parametrize("hold", ["PARENT", "NESTED", "CHILD_OF", "COPY_TRANSFORMS", "EMPTY"])
def test_a_prop_on_a_bone_that_deforms_nothing(rig, hold):
    rig.data.bones["Tip"].use_deform = False
    blade = prop(rig, "Tip", 2)
    if hold in {"NESTED", "EMPTY"}:
        far = bpy.data.objects.new("Far", blade.data.copy() if hold == "NESTED" else None)
        bpy.context.scene.collection.objects.link(far)
        far.parent, far.location = blade, (3, 0, 0)
    elif hold != "PARENT":
        blade.parent = None
        constraint = blade.constraints.new(hold)
        constraint.target, constraint.subtarget = rig, "Tip"
    assert keeps_promise(rig).rig_size == pytest.approx(1.5)


def test_a_prop_that_slides_along_its_bone(rig):
    key(prop(rig, "Tip", 0.1), "location", [1, 30, 60], [(0, 0, 0), (3, 0, 0), (0, 0, 0)])
    keeps_promise(rig)


@pytest.mark.parametrize("skinned", [False, True])
@pytest.mark.parametrize("fault", ["LONG", "ASTRAY"])
def test_tails_that_an_importer_made_up(fault, skinned):
    true = animate(armature(humanoid(), "True"), FRAMES)
    bones = {}
    for name, (parent, head, tail) in humanoid().items():
        way = 100 * np.subtract(tail, head) if fault == "LONG" else (0, 0.9, 0)
        bones[name] = parent, head, np.add(head, way)
    obj = animate(armature(bones), FRAMES)
    if skinned:
        mesh = skin(true, 0.02)
        mesh.parent = mesh.modifiers[0].object = obj
    rig = read_rig(obj)
    assert rig.size == pytest.approx(1.75, abs=0.16)
    tails = dict(zip(rig.names, rig.tails.tolist(), strict=True))
    thigh, shin = obj.data.bones["Thigh.L"], obj.data.bones["Shin.L"]
    knee = np.array(thigh.matrix_local) @ [*tails["Thigh.L"], 1]
    assert knee[:3] == pytest.approx(shin.head_local[:], abs=1e-4)
    reduces_with_mended_tails(obj)


def test_sensible_tails_stay_whatever_the_skin():
    obj = animate(armature(humanoid()), FRAMES, swing=0.1)
    skin(obj, 0.3)
    assert reduces(obj).rig_size == pytest.approx(1.75)
