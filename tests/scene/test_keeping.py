"""Nothing that a user made is lost: no edit, no source, and no pose that is not keyed yet."""

import bpy
import numpy as np
import pytest
from extracting import action_contents, curve_of, extract, reload
from playback import curves_of, go_to
from rigs import activate, animate, armature, chain, key

from keypose.core.options import Options
from keypose.scene import extraction, results
from keypose.scene.actions import playing

EDITS = {
    "easing": lambda action, curve: setattr(curve.keyframe_points[0], "easing", "EASE_OUT"),
    "period": lambda action, curve: setattr(curve.keyframe_points[0], "period", 9),
    "modifier": lambda action, curve: setattr(curve.modifiers[0], "use_influence", True),
    "envelope": lambda action, curve: curve.modifiers[0].control_points.add(5),
    "smoothing": lambda action, curve: setattr(curve, "auto_smoothing", "NONE"),
    "colour": lambda action, curve: setattr(curve, "color_mode", "CUSTOM"),
    "group": lambda action, curve: setattr(curve.group, "mute", True),
    "cyclic": lambda action, curve: setattr(action, "use_cyclic", True),
    "property": lambda action, curve: action["notes"].update({"takes": [1, 3]}),
    "tooltip": lambda action, curve: action.id_properties_ui("mix").update(description="Mine"),
    "marker": lambda action, curve: action.pose_markers.new("Step"),
    "asset": lambda action, curve: action.asset_mark(),
}


@pytest.fixture
def furnished(limb):
    """A result with a bit of everything that an action can hold."""
    limb.keyframe_insert("scale", index=0, group="Size")
    curve_of(limb, "scale").modifiers.new("ENVELOPE")
    curve_of(limb, "scale").auto_smoothing = "CONT_ACCEL"
    action = limb.animation_data.action
    action["notes"], action["mix"] = {"takes": [1, 2], "rig": limb}, 0.5
    extract()
    return limb


@pytest.mark.parametrize("edit", EDITS)
def test_any_edit_keeps_the_result(furnished, edit):
    EDITS[edit](furnished.animation_data.action, curve_of(furnished, "scale"))
    extract()
    assert len(bpy.data.actions) == 3


def test_looking_at_a_result_is_no_edit(furnished, tmp_path):
    curve = curve_of(furnished, "scale")
    curve.select = curve.keyframe_points[0].select_control_point = not curve.select
    curve.group.show_expanded = not curve.group.show_expanded
    go_to(30)
    bpy.ops.keypose.switch()
    bpy.ops.keypose.switch()
    reload(tmp_path)
    extract()
    assert len(bpy.data.actions) == 2


@pytest.mark.parametrize("operator", ["extract", "switch"])
def test_an_edited_copy_survives_saving(limb, operator, tmp_path):
    extract()
    copy = limb.animation_data.action = limb.animation_data.action.copy()
    curves_of(limb)[0].keyframe_points.insert(2.5, 1)
    edited = action_contents(copy)
    getattr(bpy.ops.keypose, operator)()
    reload(tmp_path)
    assert edited in map(action_contents, bpy.data.actions)


def test_each_rig_gets_its_own_result_back(limb, tmp_path):
    extract()
    bpy.ops.object.duplicate()
    had = {obj.name: obj.animation_data.action.name for obj in bpy.data.objects}
    assert len(set(had.values())) == 2
    for _ in range(2):
        for name in had:
            activate(bpy.data.objects[name])
            bpy.ops.keypose.switch()
        reload(tmp_path)
    assert {obj.name: obj.animation_data.action.name for obj in bpy.data.objects} == had
    assert not any("keypose" in obj for obj in bpy.data.objects)


def cancel(_folder):
    steps = extraction.extract(bpy.context.object, Options())
    next(stage for stage in steps if stage.startswith("Measuring"))
    steps.close()


OPERATORS = {
    "extract": lambda _: extract(tolerance=3),
    "cancel": cancel,
    "switch": lambda _: bpy.ops.keypose.switch(),
    "analyse": lambda _: bpy.ops.keypose.analyse(),
    "ghosts": lambda _: bpy.ops.keypose.calculate_ghosts(),
    "next": lambda _: bpy.ops.keypose.jump_to_key_pose(),
    "worst": lambda _: bpy.ops.keypose.jump_to_worst(),
    "storyboard": lambda folder: bpy.ops.keypose.save_storyboard(filepath=str(folder / "a.png")),
    "export": lambda folder: bpy.ops.keypose.export_gltf(filepath=str(folder / "a.glb")),
}


@pytest.mark.parametrize("operator", OPERATORS)
def test_values_that_are_not_keyed_yet_stay(limb, operator, tmp_path):
    root, name = limb.pose.bones["Root"], 'grip "a".b'
    limb.pose.bones["Tip"].constraints.new("LIMIT_ROTATION")
    root[name] = 0.0
    root.keyframe_insert(f'["{bpy.utils.escape_identifier(name)}"]')
    bpy.ops.object.light_add()
    lamp = bpy.context.object
    lamp.keyframe_insert("location")
    lamp.data.keyframe_insert("energy")
    activate(limb)
    extract()
    go_to(10)
    root.location.x = root[name] = lamp.location.z = lamp.data.energy = 7.0
    OPERATORS[operator](tmp_path)
    bpy.context.view_layer.update()
    assert [root.location.x, root[name], lamp.location.z, lamp.data.energy] == [7] * 4
    keyed, now = limb.pose.bones["Upper"], bpy.context.scene.frame_float
    played = curve_of(keyed, "rotation_quaternion", 1).evaluate(now)
    assert keyed.rotation_quaternion.x == pytest.approx(played)


def samples(action):
    """An action's keys, whatever its bones are called."""
    return [curve[0] for slot in action_contents(action) for curve in slot.values()]


def marks():
    """The edits in the file, each of which is a key on a frame of its own."""
    actions = (samples(action) for action in bpy.data.actions)
    frames = (np.frombuffer(curve[0])[::2] for found in actions for curve in found)
    return {frame for found in frames for frame in found.tolist() if frame % 1 == 1 / 64}


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_of_steps_loses_an_edit_or_the_source(seed, tmp_path):
    rng = np.random.default_rng(seed)
    obj = animate(armature(chain()), range(1, 41))
    source = action_contents(obj.animation_data.action)
    renamed_source, keys = False, samples(obj.animation_data.action)
    extract(tolerance=3)
    history = [set()]
    bpy.ops.ed.undo_push()
    steps = ["extract", "edit", "duplicate", "copy", "rename", "bone", "switch", "undo", "reopen"]
    for number, step in enumerate(rng.choice(steps, 36, p=np.r_[2, 2, 1, 1, 1, 1, 2, 1, 1] / 12)):
        edits = set(history[-1])
        activate(obj := bpy.data.objects[rng.integers(len(bpy.data.objects))])
        clip = playing.current(obj)
        if step == "undo" and len(history) > 1:
            bpy.ops.ed.undo()
            history.pop()
            assert marks() == history[-1]
            continue
        if step == "extract":
            extract(tolerance=rng.uniform(2, 6), **({"frame_end": 20} if number % 3 else {}))
        elif step == "edit" and results.is_result(clip):
            edits.add(frame := 1 + number + 1 / 64)
            clip.curves[0].keyframe_points.insert(frame, rng.random())
        elif step == "duplicate" and results.is_result(clip):
            bpy.ops.object.duplicate()
        elif step == "copy" and results.is_result(clip):
            clip.keep()  # as Blender asks of anyone who puts an action aside
            obj.animation_data.action = clip.action.copy()
        elif step == "rename":
            clip.action.name = f"Take {number}"
        elif step == "bone":
            obj.data.bones[rng.integers(4)].name = f"Bone {number}"
            renamed_source |= not results.is_result(clip)  # by Blender itself
        elif step == "switch":
            bpy.ops.keypose.switch()
        elif step == "reopen":
            reload(tmp_path)
            history = []
        bpy.ops.ed.undo_push()
        history.append(edits)
        assert marks() == edits, (number, step)
    reload(tmp_path)
    assert marks() == history[-1]
    assert keys in map(samples, bpy.data.actions)
    assert renamed_source or source in map(action_contents, bpy.data.actions)


def test_a_value_keyed_only_in_the_source_is_not_left_behind(limb):
    key(limb, "location", [1, 60], [5, 9])
    limb.pose.bones["Tip"].constraints.new("LIMIT_ROTATION")
    extract()
    curves_of(limb).remove(curve_of(limb, "location"))
    limb.location.x = 0
    bpy.ops.keypose.calculate_ghosts()
    assert limb.location.x == 0


def test_an_unkeyed_component_leaves_the_others_to_the_action(limb):
    key(limb, "location", range(1, 61), np.outer(np.sin(np.arange(60) / 9), (1, 0, 0)))
    extract()
    curve_of(limb, "location").keyframe_points[0].co.y = 2
    go_to(1)
    limb.location.z = 1
    bpy.ops.keypose.switch()
    assert limb.location[:] == (0, 0, 1)


@pytest.mark.parametrize("edited", [False, True])
def test_extracting_under_show_source_replaces_only_an_untouched_result(limb, edited):
    extract()
    if edited:
        curves_of(limb)[0].keyframe_points[0].co.y += 1
    for _ in range(3):
        bpy.ops.keypose.switch()
        extract()
    assert len(bpy.data.actions) == 2 + edited


@pytest.mark.parametrize("value", [3, "mine", {"source": "cmu"}])
def test_a_users_property_may_be_named_keypose(limb, value):
    source = limb.animation_data.action
    limb["keypose"] = source["keypose"] = value
    extract()
    first = limb.animation_data.action
    first.use_cyclic = True
    extract()
    limb.animation_data.action = first
    for shown in (source, first):
        bpy.ops.keypose.switch()
        assert limb.animation_data.action == shown
    for kept in (limb["keypose"], source["keypose"]):
        assert (dict(kept) if isinstance(value, dict) else kept) == value
