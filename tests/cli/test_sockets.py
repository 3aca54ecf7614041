"""Empties that only mark a place on a bone: no tolerance and no card, but a node in exports."""

import bpy
import numpy as np
import pytest
import rigs
from extracting import extract, keeps_promise
from playback import go_to

from keypose.scene import files, subjects
from keypose.scene.subjects import character
from keypose.scene.subjects.sockets import sockets

FRAMES = np.arange(1, 61)
FAR = (0, 20, 0)


@pytest.fixture
def rig():
    return rigs.animate(rigs.armature(rigs.chain()), FRAMES, swing=0.15)


def empty(parent, name="End"):
    obj = bpy.data.objects.new(name, None)
    bpy.context.scene.collection.objects.link(obj)
    obj.parent, obj.location = parent, FAR
    if parent and parent.pose:
        obj.parent_type, obj.parent_bone = "BONE", "Tip"
    return obj


def bare(_end):
    pass


def constant(end):
    rigs.key(end, "location", FRAMES, np.tile(FAR, (len(FRAMES), 1)))


def chained(end):
    constant(empty(end, "Further"))


def constrained(end):
    rigs.constrain(end, "CHILD_OF", target=end.parent, subtarget="Tip")
    end.parent = None


@pytest.mark.parametrize("change", [bare, constant, chained, constrained])
def test_a_socket_costs_no_keys_and_is_no_take(rig, change):
    alone = extract().keyed_frames
    change(empty(rig))
    assert extract().keyed_frames == alone
    assert [subject.obj for subject, _ in files.takes()] == [rig]
    assert len(character.members(subjects.lead(rig))) == 1


def moving(end):
    rigs.key(end, "location", [1, 30, 60], [FAR, (0, 20, 0.1), FAR])


def elsewhere_in_another_clip(end):
    constant(end)
    data = end.animation_data
    data.nla_tracks.new().strips.new("Other", 1, data.action)
    rigs.new_action(end)
    rigs.key(end, "location", [1], [(0, 0, 0)])


def carrying(end):
    rigs.cloud(np.eye(3)).parent = empty(end, "Further")


def aimed_at(end):
    rigs.constrain(empty(None, "Eye"), "DAMPED_TRACK", target=end)


def read_by_a_driver(end):
    driver = bpy.context.scene.driver_add("audio_volume").driver
    driver.variables.new().targets[0].id = end


def hooked(end):
    rigs.cloud(np.eye(3)).modifiers.new("Hook", "HOOK").object = end


def instancing(end):
    end.instance_type, end.instance_collection = "COLLECTION", bpy.data.collections.new("Sword")


USES = [moving, elsewhere_in_another_clip, carrying, aimed_at, read_by_a_driver, hooked, instancing]


@pytest.mark.parametrize("use", USES)
def test_an_empty_in_use_is_no_socket(rig, use):
    use(end := empty(rig))
    assert not sockets([end])


def test_an_empty_in_use_keeps_the_tolerance(rig):
    aimed_at(empty(rig))
    keeps_promise(rig)


@pytest.mark.parametrize("kind", ["glb", "fbx"])
@pytest.mark.parametrize("change", [bare, constant])
def test_batch_exports_a_socket_on_its_bone(rig, batch, report, change, kind):
    def on_bone():
        end = bpy.data.objects["End"]
        assert end.parent_bone == "Tip"
        tip = end.parent.matrix_world @ end.parent.pose.bones["Tip"].matrix
        return (tip.inverted() @ end.matrix_world).translation[:]

    files.save("alone.blend")
    change(empty(rig))
    go_to(1)
    place = on_bone()
    files.save("take.blend")
    assert batch("alone.blend", "take.blend", "--format", kind) == 0
    [alone], [action] = report("alone")["actions"], report()["actions"]
    assert action[kind]["key_frames"] == alone[kind]["key_frames"]
    files.load(f"out/take.{kind}")
    for frame in (1, 25, 50):
        go_to(frame)
        assert on_bone() == pytest.approx(place, abs=1e-3)
