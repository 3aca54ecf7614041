"""The way into pasted poses, and what is reported of a clip whose keys were pasted or trimmed."""

import bpy
import numpy as np
import pytest
import rigs
from extracting import extract
from playback import curves_of, go_to
from scipy.spatial.transform import Rotation
from walks import fk_walk, move

from keypose.scene import results
from keypose.scene.actions import keys, playing
from keypose.state import contact_rows

POINTS = ("co", "handle_left", "handle_right")


def rewrite(obj, *pieces):
    """Leave copies of the keys from a first to a last frame, each moved by some frames."""
    for curve in (curve for curve in curves_of(obj) if len(curve.keyframe_points) > 1):
        table, copies = keys.read(curve), []
        for first, last, by in pieces:
            copies.append(table[(table["co"][:, 0] >= first) & (table["co"][:, 0] <= last)])
            for field in POINTS:
                copies[-1][field][:, 0] += by
        curve.keyframe_points.clear()
        keys.write(curve, np.concatenate(copies))
    obj.animation_data.action.update_tag()
    bpy.context.view_layer.update()


def matrices(obj, frames):
    return np.array([go_to(frame) or np.array(obj.matrix_basis) for frame in frames])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("mode", ["XYZ", "QUATERNION"])
def test_a_prop_does_not_pop_on_the_way_into_pasted_poses(mode):
    rig, frames = rigs.armature(rigs.chain()), np.arange(1, 61)
    rigs.animate(rig)
    prop = bpy.data.objects.new("Prop", None)
    bpy.context.scene.collection.objects.link(prop)
    prop.parent, prop.parent_type, prop.parent_bone, prop.rotation_mode = rig, "BONE", "Tip", mode
    waves = 0.3 * np.sin(frames[:, None] / [3, 4, 5])
    rigs.key(prop, "location", frames, waves)
    rigs.rotate(prop, frames, Rotation.from_rotvec(waves))
    prop.select_set(True)
    options = {"scope": "SELECTED", "output": "LAYERS", "target": "COUNT", "count": 4}
    extract(**options)
    poses = results.key_frames(playing.current(rig), main_only=True)
    rewrite(rig, (1, 60, 0), (poses[1], 60, 72 - poses[1]))
    before = matrices(prop, range(55, 80))
    for _ in range(2):
        extract(**options, keep_edits=True)
        assert np.abs(matrices(prop, range(55, 80)) - before).max() < 2e-3


@pytest.mark.parametrize("is_pasted", [False, True])
def test_no_contact_or_pose_is_reported_beyond_the_ends(is_pasted):
    obj = fk_walk()
    extract(output="LAYERS")
    poses = results.key_frames(playing.current(obj), main_only=True)
    rewrite(obj, (poses[3], poses[-3], 0), *[(poses[3], poses[5], 100)] * is_pasted)
    first, last = poses[3], poses[5] + 100 if is_pasted else poses[-3]
    report = results.report_now(playing.current(obj))
    ends = np.array([(contact.start, contact.end) for contact in report.contacts])
    assert (ends.min(), ends.max()) == (first, last)
    assert all(first <= pose.frame <= last for pose in report.main_poses)


def test_the_rows_of_contacts_are_retimed_once_and_show_pasted_ones():
    obj = fk_walk()
    extract(output="LAYERS")
    clip, settings = playing.current(obj), bpy.context.scene.keypose
    spans = [(c.start, c.end) for c in results.report_of(clip).contacts if c.name == "Foot.L"]
    rewrite(obj, (0, 99, 10), (0, 99, 200))
    shown = contact_rows.shown(obj, settings)["Foot.L"]
    assert np.array_equal(shown, spans)
    played = np.sort(contact_rows.as_played(obj, shown), 0)
    assert played == pytest.approx(np.concatenate([np.add(spans, 10), np.add(spans, 200)]))


@pytest.mark.parametrize("by", [0.25, 0.5])
def test_contacts_are_held_on_keys_between_frames(by):
    obj = fk_walk()
    extract()
    rewrite(obj, (0, 99, by))
    contact = next(c for c in results.report_now(playing.current(obj)).contacts if c.start > 20)
    frames = np.arange(np.ceil(contact.start), contact.end)

    def foot():
        return np.array([go_to(f) or obj.pose.bones[contact.name].head[:] for f in frames])

    before = foot()
    move(obj, "Hips", (0, -0.04, 0), (contact.start, contact.end))
    assert np.abs(foot() - before).max() > 0.02
    assert bpy.ops.keypose.hold_contacts() == {"FINISHED"}
    assert np.abs(foot() - before).max() < 0.01


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
def test_held_feet_keep_their_way_into_pasted_poses(output):
    obj = fk_walk()
    extract(output=output)
    rewrite(obj, (0, 99, 0), (0, 99, 80))

    def feet():
        bones = [obj.pose.bones[name] for name in ("Foot.L", "Foot.R")]
        return np.array([go_to(frame) or [b.head[:] for b in bones] for frame in range(70, 83)])

    before = feet()
    move(obj, "Hips", (0, 0, -0.02))
    bpy.ops.keypose.hold_contacts()
    assert np.linalg.norm(feet() - before, axis=-1).max() < 0.03
