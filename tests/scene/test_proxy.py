"""Trial poses are played on a small copy of the rig, which must play like the rig itself."""

import bpy
import numpy as np
import pytest
from extracting import extract, reduces
from playback import go_to
from rigs import animate, armature, constrain, humanoid, key, new_action, rigify, skin
from things import linked

from keypose.core.model.evaluator import dense
from keypose.core.model.rig import ROTATION, SCALE
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import extraction, subjects
from keypose.scene.actions import keys, playing
from keypose.scene.playback.evaluator import BlenderEvaluator, RigEvaluator
from keypose.scene.playback.proxy import MOST_CURVES, WORTH_SPARING

pytestmark = pytest.mark.slow

KINDS = "actions", "armatures", "objects", "scenes"


def limited(obj):
    constrain(
        obj.pose.bones["Head"], "LIMIT_ROTATION", owner_space="LOCAL", use_limit_x=True, max_x=0.1
    )


def mirrored(obj):
    constrain(obj.pose.bones["Hand.L"], "COPY_ROTATION", target=obj, subtarget="Foot.R")


def watching(obj):
    target = linked("Target", None)
    key(target, "location", [1, 60], [(1, -2, 2), (-1, -2, 1)])
    constrain(obj.pose.bones["Head"], "DAMPED_TRACK", target=target)


def reaching(obj):
    target = linked("Target", None)
    target.location = 0.3, -0.2, 1.2
    constrain(obj.pose.bones["Hand.L"], "IK", target=target, chain_count=3)


def driven(obj):
    driver = obj.pose.bones["Head"].driver_add("location", 0).driver
    target = driver.variables.new().targets[0]
    target.id, target.data_path = obj, 'pose.bones["Foot.R"].rotation_euler[0]'
    driver.expression = "var / 4"


def relayed(obj):
    """The head follows the rig's own hand, by way of another object."""
    relay = linked("Relay", None)
    relay.parent, relay.parent_type, relay.parent_bone = obj, "BONE", "Hand.L"
    constrain(obj.pose.bones["Head"], "DAMPED_TRACK", target=relay)


def relayed_by_a_driver(obj):
    relay = linked("Relay", None)
    relay.hide_viewport = True
    target = relay.driver_add("location", 0).driver.variables.new().targets[0]
    target.id, target.data_path = obj, 'pose.bones["Foot.R"].rotation_euler[0]'
    relay.animation_data.drivers[0].driver.type = "SUM"
    constrain(obj.pose.bones["Head"], "DAMPED_TRACK", target=relay)


def person(rigged):
    obj = animate(armature(humanoid(fingers=True), mode="XYZ"))
    rigged(obj)
    return obj


def evaluator_of(obj):
    subject = subjects.lead(obj)
    clips = subject.clips()
    return BlenderEvaluator(subject, clips, clips, finish(extraction.read(obj, Options())))


def ends_in_the_scene(obj, names, frames):
    found = []
    for frame in frames:
        go_to(frame)
        bones = [obj.pose.bones[name] for name in names]
        found.append([*(bone.head.copy() for bone in bones), *(bone.tail.copy() for bone in bones)])
    return np.transpose(found, (1, 2, 0))


def assert_plays_a_trial(obj, has_proxy):
    """Another take is the trial, and the scene's own playback of that take is the reference."""
    source = playing.current(obj)
    new_action(obj, "Trial")
    trial = finish(extraction.read(animate(obj, seed=1), Options()))
    names, frames = trial.rig.names[1:], trial.times[::7]
    expected = ends_in_the_scene(obj, names, frames)
    playing.assign(obj, source)

    evaluator = evaluator_of(obj)
    assert (finish(evaluator.ready()) is not None) == has_proxy
    assert list(evaluator.motion.ids) == list(trial.ids)
    evaluator([], frames)  # what it remembers of these frames must not answer for the trial
    world = evaluator([dense(trial, np.arange(len(trial.ids)))], frames)[1:] * trial.rig.size
    lengths = np.array([obj.data.bones[name].length for name in names])[:, None, None]
    found = np.concatenate([world[:, 3], world[:, 3] + lengths * world[:, 1]])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("rigged", [limited, mirrored, watching, reaching, driven])
def test_a_proxy_plays_a_trial_like_the_rig(rigged):
    assert_plays_a_trial(person(rigged), has_proxy=True)


@pytest.mark.parametrize("rigged", [relayed, relayed_by_a_driver])
def test_a_rig_that_follows_itself_through_another_object_has_none(rigged):
    assert_plays_a_trial(person(rigged), has_proxy=False)


def test_a_proxy_with_too_many_curves_for_an_action():
    obj = rigify()
    new_action(obj)
    assert 3 * len(obj.pose.bones) > 1.5 * MOST_CURVES
    assert_plays_a_trial(animate(obj), has_proxy=True)


def test_the_mesh_is_not_deformed_for_a_trial():
    obj = person(reaching)
    mesh = skin(obj)
    evaluator, seen = evaluator_of(obj), []
    finish(evaluator.ready())

    def note(_scene, depsgraph):
        seen.append([each.evaluated_get(depsgraph).is_evaluated for each in (obj, mesh)])

    bpy.app.handlers.frame_change_post.append(note)
    try:
        evaluator([], evaluator.motion.times[1:4])
    finally:
        bpy.app.handlers.frame_change_post.remove(note)
    assert seen == [[False, False]] * 3


@pytest.mark.parametrize("mode", ["OBJECT", "POSE"])
def test_the_user_is_left_in_their_mode_with_nothing_new_but_the_result(mode):
    obj = person(reaching)
    bpy.ops.object.mode_set(mode=mode)
    before = {kind: set(getattr(bpy.data, kind)) for kind in KINDS}
    reduces(obj)
    new = {block for kind in KINDS for block in set(getattr(bpy.data, kind)) - before[kind]}
    assert new == {obj.animation_data.action}
    assert (bpy.context.object, obj.mode) == (obj, mode)
    assert len(obj.data.bones) == len(humanoid(fingers=True))


def test_no_copy_outlives_a_step():
    obj = person(reaching)
    counts, has_draft = [len(getattr(bpy.data, kind)) for kind in KINDS], False
    for stage in extraction.extract(obj, Options()):
        has_draft |= stage == keys.WRITING  # from then on there may be one, of the result
        actions, *others = (len(getattr(bpy.data, kind)) for kind in KINDS)
        assert counts[0] <= actions <= counts[0] + has_draft
        assert others == counts[1:]
    assert obj.animation_data.action.name.endswith("Keypose")


def test_another_armature_in_edit_mode_keeps_its_new_bone():
    obj, other = person(reaching), armature(humanoid(), "Other")
    bpy.ops.object.mode_set(mode="EDIT")
    other.data.edit_bones.new("Tail").tail = 0, 1, 0
    with bpy.context.temp_override(object=obj, active_object=obj):
        extract()
    assert other.mode == "EDIT"
    bpy.ops.object.mode_set(mode="OBJECT")
    assert "Tail" in other.data.bones
    assert len(other.data.bones) == len(humanoid()) + 1


def with_a_crest():
    """A head with many bones, each stretched to a tip. A floor in the world stops the first tip."""
    bones = humanoid()
    top = np.array(bones["Head"][2], float)
    for number in range(WORTH_SPARING):
        tip = top + np.array([np.cos(number), np.sin(number), 1]) / 9
        bones[f"Tip{number}"] = "Head", tip, 1.01 * tip
        bones[f"Quill{number}"] = "Head", top, tip
    obj = armature(bones, mode="XYZ")
    for number in range(WORTH_SPARING):
        quill, aim = obj.pose.bones[f"Quill{number}"], {"target": obj, "subtarget": f"Tip{number}"}
        constrain(quill, "STRETCH_TO", **aim).rest_length = quill.bone.length
    constrain(obj.pose.bones["Tip0"], "LIMIT_LOCATION", use_min_z=True, min_z=top[2] - 0.5)
    animate(obj, bones=list(humanoid()))
    for name in "Hips", "Tip1":
        key(obj.pose.bones[name], "location", [1, 60], [(0, 0, 0), (0, 0.01 * (name == "Hips"), 0)])
    key(obj.pose.bones["Head"], "scale", [1, 30, 60], [(1, 1, 1), (1, 1, 1), (1, 1, 1)])
    return obj


def played_and_bones_posed(evaluator, parts, times):
    counts = []

    def note(scene, _depsgraph):
        counts.append(len(scene.objects[0].pose.bones))

    finish(evaluator.ready())
    bpy.app.handlers.frame_change_post.append(note)
    try:
        return evaluator(parts, times), max(counts)
    finally:
        bpy.app.handlers.frame_change_post.remove(note)


@pytest.mark.parametrize(
    ("bone", "component", "change", "is_lean"),
    [
        ("Head", ROTATION.start, 1, True),
        ("Hips", 1, -2, True),  # the floor stops a tip, as it never did in the source
        ("Tip1", 0, 0.1, False),  # a channel that was still
        ("Head", SCALE.start, 1, False),
    ],
)
def test_bones_that_only_ride_are_left_out_while_they_do(bone, component, change, is_lean):
    evaluator = evaluator_of(with_a_crest())
    motion = evaluator.motion
    trial = motion.during(np.arange(5, 50, 9))
    is_changed = (motion.joints == motion.rig.names.index(bone)) & (motion.components == component)
    assert is_changed.sum() == 1
    trial.values[is_changed] += change
    parts = [dense(trial, np.arange(len(trial.ids)))]
    world, posed = played_and_bones_posed(evaluator, parts, trial.times)
    assert (posed < WORTH_SPARING) == is_lean
    real = RigEvaluator.__call__(evaluator, parts, trial.times)
    np.testing.assert_allclose(world, real, atol=1e-4)


def test_riders_are_played_where_their_anchor_is_squashed():
    obj = with_a_crest()
    squash = np.ones((60, 3))
    squash[9:15, 0] = 1.6  # between the frames on which a proxy is checked
    key(obj.pose.bones["Head"], "scale", range(1, 61), squash)
    evaluator = evaluator_of(obj)
    assert played_and_bones_posed(evaluator, [], np.array([20.0, 21.0]))[1] < WORTH_SPARING
    times = evaluator.motion.times
    real = RigEvaluator.__call__(evaluator, [], times)
    np.testing.assert_allclose(evaluator([], times), real, atol=1e-4)
