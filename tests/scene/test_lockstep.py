"""The detail follows what is done to its poses with Blender's own tools."""

from types import SimpleNamespace

import bpy
import numpy as np
import pytest
import rigs
from extracting import extract
from playback import Recording, go_to

from keypose.operators import detail_watch
from keypose.scene.actions import hand_to, lockstep, playing

EXACT = 0.02


def arm(name="Rig"):
    return rigs.animate(rigs.armature(rigs.chain(), name), swing=0.8, pace=4)


def push_down(obj, start=1):
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("Own", start, data.action)
    strip.blend_type, data.action, data.action_blend_type = data.action_blend_type, None, "REPLACE"
    return strip


def gap(first, second):
    """Between two rigs, over more frames than their clips have."""
    gaps = []
    for frame in range(1, 160, 4):
        go_to(frame)
        gaps.append((first.pose.bones["Tip"].tail - second.pose.bones["Tip"].tail).length)
    return np.max(gaps)


def idle():
    """What Blender does between two clicks."""
    bpy.context.view_layer.update()
    if bpy.app.timers.is_registered(detail_watch.tick):
        bpy.app.timers.unregister(detail_watch.tick)
        detail_watch.tick()


@pytest.mark.parametrize("pushed_later", [False, True])
@pytest.mark.parametrize(
    "change", [{"frame_start_ui": 30}, {"scale": 2}, {"repeat": 2}, {"use_reverse": True}]
)
def test_the_detail_follows_its_strip(change, pushed_later):
    dense, obj = arm("Dense"), arm()
    if pushed_later:
        extract(output="LAYERS", target="COUNT", count=3)
    strips = push_down(dense), push_down(obj)
    if not pushed_later:
        extract(output="LAYERS", target="COUNT", count=3)
    for strip in strips:
        setattr(strip, *next(iter(change.items())))
    assert gap(dense, obj) < 2e-3


@pytest.mark.parametrize("what", ["strip", "track"])
def test_muting_the_poses_mutes_the_detail(what):
    obj = arm()
    strip = push_down(obj)
    extract(output="LAYERS", target="COUNT", count=3)
    track, above = obj.animation_data.nla_tracks
    for mute in (True, False):
        (strip if what == "strip" else track).mute = mute
        idle()
        assert above.strips[0].mute == mute


def test_another_action_replaces_the_users_track_as_it_did_before():
    obj = arm()
    push_down(obj)
    other = playing.current(rigs.animate(obj, seed=2))
    before = Recording(obj, range(1, 61), halfway=False)
    other.keep()
    rigs.new_action(obj)
    layered = Recording(rigs.animate(obj, seed=3), range(1, 61), halfway=False)
    extract(output="LAYERS", target="COUNT", count=3)
    for clip, played in ((other, before), (playing.current(obj), layered)):
        hand_to(obj.animation_data, clip)
        assert played.errors().worst < EXACT


@pytest.mark.parametrize("in_strip", [False, True])
def test_poses_that_are_assigned_by_hand_get_their_detail(in_strip):
    dense, other, obj = arm("Dense"), arm("Other"), arm()
    extract(output="LAYERS", target="COUNT", count=3)
    hand_to(other.animation_data, playing.current(obj))
    if in_strip:
        push_down(other)
    idle()
    assert gap(dense, other) < 2e-3
    assert gap(dense, obj) < 2e-3


def test_a_second_strip_gets_a_detail_of_its_own():
    dense, obj = arm("Dense"), arm()
    strips = push_down(dense), push_down(obj)
    extract(output="LAYERS", target="COUNT", count=3)
    idle()
    for strip in strips:
        strip.id_data.animation_data.nla_tracks[0].strips.new("Again", 61, strip.action)
    idle()
    for frame in (*range(1, 60, 5), *range(62, 120, 5)):
        go_to(frame)
        assert (dense.pose.bones["Tip"].tail - obj.pose.bones["Tip"].tail).length < 2e-3


def test_a_detail_track_that_was_deleted_stays_so():
    obj = arm()
    extract(output="LAYERS", target="COUNT", count=3)
    idle()
    tracks = obj.animation_data.nla_tracks
    tracks.remove(tracks[0])
    obj.update_tag()
    idle()
    assert not tracks


def test_a_render_job_changes_nothing_since_edits_are_followed_at_once(monkeypatch):
    obj = arm()
    source = playing.current(obj)
    extract(output="LAYERS", target="COUNT", count=3)
    rendering = SimpleNamespace(is_job_running=lambda job: job == "RENDER")
    monkeypatch.setattr(lockstep, "bpy", SimpleNamespace(app=rendering, data=bpy.data))
    [strip] = obj.animation_data.nla_tracks[0].strips
    hand_to(obj.animation_data, source)
    lockstep.follow_pending()
    assert not strip.mute
    bpy.context.view_layer.update()
    assert strip.mute
