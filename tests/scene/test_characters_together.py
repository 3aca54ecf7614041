"""A rig is looped, moved and retimed with what it carries and follows, as Blender plays them."""

import bpy
import laps
import numpy as np
import pytest
import rigs
import things
from extracting import action_contents, extract, poses_of, refuses
from playback import curves_of, go_to, rig_size
from strides import FRAMES, PERIOD, capture

BLADE = np.array([(0, 0, 0), (0.05, 0, 0.1), (0, 0.1, 0.5)])
COURSES = [
    {"loop": True},
    {"loop": True, "root_motion": "IN_PLACE"},
    {"loop": True, "root_motion": "EXTRACT"},
    {"root_motion": "IN_PLACE"},
    {"root_motion": "EXTRACT"},
]


def walker(**options):
    rig = capture(**options)
    rig.location, rig.rotation_euler, rig.scale = (3, -2, 0), (0, 0, 0.7), (0.5, 0.5, 0.5)
    return rig


def bake(obj, matrices):
    rigs.key(obj, "location", FRAMES, [matrix.translation[:] for matrix in matrices])
    angles = np.unwrap([matrix.to_euler()[:] for matrix in matrices], axis=0)
    rigs.key(obj, "rotation_euler", FRAMES, angles)


def world_of(rig, bone, frames=FRAMES):
    matrices = []
    for frame in frames:
        go_to(frame)
        matrices.append(rig.matrix_world @ rig.pose.bones[bone].matrix)
    return matrices


def with_prop(rig, hold):
    """It sways in the hand once in each stride. Only the free one is selected."""
    prop = rigs.cloud(BLADE, "Blade")
    sway = 0.02 * np.outer(np.sin(2 * np.pi * FRAMES / PERIOD), (1, 0.5, 0))
    if hold in {"free", "on the object"}:
        matrices = world_of(rig, "Hand.R")
        if hold == "on the object":
            prop.parent = rig
            matrices = [rig.matrix_world.inverted() @ matrix for matrix in matrices]
        bake(prop, matrices)
        prop.select_set(hold == "free")
        return prop
    if hold == "parent":
        prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", "Hand.R"
    else:
        rigs.constrain(prop, "CHILD_OF", target=rig, subtarget="Hand.R", set_inverse_pending=False)
    rigs.key(prop, "location", FRAMES, sway)
    return prop


def grip(rig, prop, frames):
    """(frames, vertices, 3): the prop as the hand sees it, in percent of rig size."""
    places = []
    for frame in frames:
        [hand] = world_of(rig, "Hand.R", [frame])
        places.append([hand.inverted() @ vertex for vertex in things.vertices(prop)])
    return np.array(places) * rig.scale.x * 100 / rig_size(rig)


def with_empties():
    """A walk whose feet follow empties."""
    rig, empties = walker(ik=True), []
    for side in "LR":
        empties.append(things.linked(f"Target.{side}", None))
        bake(empties[-1], world_of(rig, f"Goal.{side}"))
        foot = rig.pose.bones[f"Foot.{side}"]
        for constraint in (*foot.constraints, *foot.parent.constraints):
            constraint.target, constraint.subtarget = empties[-1], ""
    for curve in [curve for curve in curves_of(rig) if "Goal" in curve.data_path]:
        curves_of(rig).remove(curve)
    return rig, empties


def frames_of(course):
    """The frames to play, and those of the source that they show."""
    if not course.is_loop:
        return FRAMES, FRAMES
    steps = np.arange(3 * PERIOD + 1)
    return round(course.start) + steps, round(course.start) + steps % PERIOD


def gap(first, second):
    return np.linalg.norm(first - second, axis=-1).max()


def from_hips(points):
    return points - points[:, :1, :1]


@pytest.mark.parametrize("options", COURSES, ids=str)
@pytest.mark.parametrize("hold", ["parent", "child of", "free", "on the object"])
def test_a_prop_stays_in_the_hand(hold, options):
    rig = walker()
    prop = with_prop(rig, hold)
    source = prop.animation_data.action
    before, contents = grip(rig, prop, FRAMES), action_contents(source)
    frames, shown = frames_of(extract(scope="SELECTED", tolerance=0.2, **options).course)
    assert gap(grip(rig, prop, frames), before[shown]) < 0.6
    assert action_contents(source) == contents


@pytest.mark.parametrize("options", COURSES, ids=str)
def test_empties_take_the_feet_along(options):
    rig, _ = with_empties()
    before = laps.played(rig, FRAMES)
    report = extract(tolerance=0.3, **options)
    frames, shown = frames_of(report.course)
    points = laps.played(rig, frames)
    travelled = gap(points[-1, 0, 0], points[0, 0, 0])
    assert (travelled < 5) == (options.get("root_motion") == "IN_PLACE")
    if report.course.is_loop:
        assert laps.drift(points, PERIOD) < 0.05
    # The chest twists on and on, which a loop has to undo.
    legs = np.array([bone.name[:3] in "LegFoo" for bone in laps.measured_bones(rig)])
    assert gap(from_hips(points)[:, legs], from_hips(before)[shown][:, legs]) < 0.6


@pytest.mark.parametrize("options", COURSES, ids=str)
def test_a_rider_stays_on_the_vehicle(options):
    rig, cart = walker(pace=0), rigs.cloud(BLADE, "Cart")
    bumps = 0.02 * np.sin(2 * np.pi * FRAMES / PERIOD)
    rigs.key(cart, "location", FRAMES, np.c_[0.05 * FRAMES, 0 * bumps, bumps])
    rig.parent = cart

    def seat(frames):
        places = []
        for frame in frames:
            [hips] = world_of(rig, "Hips", [frame])
            places.append([cart.matrix_world.inverted() @ hips.translation, hips.translation])
        return np.array(places).swapaxes(0, 1) * 100 / rig_size(rig)

    before, _ = seat(FRAMES)
    frames, shown = frames_of(extract(tolerance=0.2, **options).course)
    on_cart, in_world = seat(frames)
    assert gap(on_cart, before[shown]) < 0.6
    speed = 0 if options.get("root_motion") == "IN_PLACE" else 0.05 * 100 / rig_size(rig)
    assert gap(in_world[-1], in_world[0]) == pytest.approx(speed * np.ptp(frames), abs=3)


def test_a_prop_that_is_put_down_stays_on_the_moving_ground():
    rig, prop = walker(), rigs.cloud(BLADE, "Blade")
    hold = rigs.constrain(prop, "COPY_TRANSFORMS", target=rig, subtarget="Hand.R")
    bake(prop, world_of(rig, "Hand.R", [40] * len(FRAMES)))
    rigs.key(hold, "influence", [0, 40], [1, 0], "CONSTANT")
    before = grip(rig, prop, FRAMES)
    extract(root_motion="IN_PLACE", tolerance=0.2)
    assert gap(grip(rig, prop, FRAMES)[:, 0], before[:, 0]) < 1


@pytest.mark.parametrize("keep_edits", [False, True])
def test_all_leave_the_loop_together(keep_edits):
    rig, _ = with_empties()
    prop = with_prop(rig, "free")
    before, held = laps.played(rig, FRAMES), grip(rig, prop, FRAMES)
    options = {"tolerance": 0.1, "keep_edits": keep_edits}
    extract(scope="SELECTED", loop=True, root_motion="IN_PLACE", **options)
    prop.select_set(False)
    bpy.ops.keypose.switch()
    assert gap(laps.played(rig, FRAMES), before) < 1e-3
    assert gap(grip(rig, prop, FRAMES), held) < 1e-3
    bpy.ops.keypose.switch()
    extract(**options)
    assert gap(laps.played(rig, FRAMES), before) < 1
    assert gap(grip(rig, prop, FRAMES), held) < 1


@pytest.mark.parametrize("options", [{}, {"output": "LAYERS"}, {"loop": True}], ids=str)
@pytest.mark.parametrize("hold", ["child of", "free"])
def test_retiming_takes_props_and_targets_along(hold, options):
    rig, _ = with_empties()
    prop = with_prop(rig, hold)
    options = options | {"scope": "SELECTED", "tolerance": 0.1}
    extract(**options)
    poses = poses_of(rig)
    pose = poses[len(poses) // 2]
    before, held = laps.played(rig, [pose]), grip(rig, prop, [pose])
    bpy.ops.keypose.retime_pose(frame=pose, to=pose + 4, falloff=12)
    for _ in range(2):
        assert gap(laps.played(rig, [pose + 4]), before) < 1
        assert gap(grip(rig, prop, [pose + 4]), held) < 0.6
        extract(keep_edits=True, **options)


@pytest.mark.parametrize("hold", ["child of", "free"])
@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_props_and_ik_targets_get_inserted_time_too(output, hold):
    obj, _ = with_empties()
    prop = with_prop(obj, hold)
    extract(output=output, scope="SELECTED", tolerance=0.1)
    frame = poses_of(obj)[3]
    frames = np.arange(frame, FRAMES[-1], 5)
    before, held = laps.played(obj, frames), grip(obj, prop, frames)
    bpy.ops.keypose.insert_time(frame=frame, frames=6)
    assert gap(laps.played(obj, frames + 6), before) < 0.3
    assert gap(grip(obj, prop, frames + 6), held) < 0.3


def test_flatten_takes_props_and_targets_along():
    rig, empties = with_empties()
    prop = with_prop(rig, "free")
    course = extract(scope="SELECTED", loop=True, output="LAYERS").course
    frames, _ = frames_of(course)
    before, held = laps.played(rig, frames), grip(rig, prop, frames)
    prop.select_set(False)
    bpy.ops.keypose.flatten(tolerance=0.1)
    assert not any(obj.animation_data.nla_tracks for obj in (rig, prop, *empties))
    assert gap(laps.played(rig, frames), before) < 0.5
    assert gap(grip(rig, prop, frames), held) < 0.5


def test_a_prop_in_its_own_time_takes_no_stride():
    rig = walker()
    prop = with_prop(rig, "parent")
    before, data = grip(rig, prop, FRAMES), prop.animation_data
    for curve in curves_of(prop):
        for key in curve.keyframe_points:
            key.co.x += 100
    data.nla_tracks.new().strips.new("Sway", 0, data.action)
    data.action = None
    prop.select_set(True)
    course = extract(scope="SELECTED", loop=True, tolerance=0.2).course
    frames = np.arange(round(course.start), round(course.end) + 1)
    assert gap(grip(rig, prop, frames), before[frames]) < 0.6


def test_the_prop_may_be_the_active_object():
    rig = walker()
    prop = with_prop(rig, "free")
    before = grip(rig, prop, FRAMES)
    things.select(prop, rig)
    frames, shown = frames_of(extract(scope="SELECTED", loop=True, tolerance=0.2).course)
    assert gap(grip(rig, prop, frames), before[shown]) < 0.6


@pytest.mark.parametrize("options", COURSES[:3], ids=str)
def test_an_edit_to_a_prop_outlives_a_new_fit(options):
    rig = walker(root=True)
    prop = with_prop(rig, "free")
    frames, _ = frames_of(extract(scope="SELECTED", **options).course)
    for key in curves_of(prop).find("location", index=2).keyframe_points:
        for point in (key.co, key.handle_left, key.handle_right):
            point.y += 0.1
    prop.animation_data.action.update_tag()
    edited = grip(rig, prop, frames)
    extract(keep_edits=True, tolerance=0.2, **options)
    assert gap(grip(rig, prop, frames), edited) < 1


def test_two_riders_of_one_vehicle_are_refused():
    riders, cart = [walker(pace=0), walker(pace=0)], rigs.cloud(BLADE, "Cart")
    rigs.key(cart, "location", FRAMES, np.outer(FRAMES, (0.05, 0, 0)))
    for rider in riders:
        rider.parent = cart
    things.select(*riders)
    refuses('Several rigs follow "Cart"', scope="SELECTED", loop=True)


def test_a_prop_of_two_rigs_goes_with_the_active_one():
    first, second = walker(), walker()
    prop = with_prop(first, "child of")
    rigs.constrain(prop, "COPY_TRANSFORMS", target=second, subtarget="Hand.L", influence=0)
    before = grip(first, prop, FRAMES)
    things.select(first, second)
    frames, shown = frames_of(extract(scope="SELECTED", loop=True, tolerance=0.2).course)
    assert gap(grip(first, prop, frames), before[shown]) < 0.6


def test_the_panel_keeps_a_free_prop_in_its_rigs_loop():
    rig, panel = walker(), bpy.context.scene.keypose
    prop = with_prop(rig, "free")
    before = grip(rig, prop, FRAMES)
    bpy.ops.keypose.use_cycle()
    things.select(prop)
    panel.tolerance = 0.2
    frames, shown = frames_of(extract(scope="SELECTED", **panel.values_for(prop)).course)
    assert gap(grip(rig, prop, frames), before[shown]) < 0.6
