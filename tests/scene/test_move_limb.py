"""Move Limb, by what Blender plays. Lengths are in percent of rig size."""

import bpy
import numpy as np
import pytest
import rigs
from extracting import action_contents, contents, curve_of, extract, snapshot
from playback import curves_of, go_to, rig_size
from walks import FRAMES, fk_walk, ik_walk, move, rigify_fk_walk

from keypose.scene import results, subjects
from keypose.scene.actions import playing
from keypose.scene.tools.holding import hold_contacts
from keypose.scene.tools.moving import LimbMover

OUTPUTS = ["REDUCE", "LAYERS"]
LANDED, UNMOVED = 0.1, 0.01
ASIDE = np.array([0.06, 0, 0.03])


def paths(obj, *bones, frames=FRAMES):
    """(bones, frames, 3): their heads in the world."""
    heads = []
    for frame in frames:
        go_to(frame)
        heads.append([obj.matrix_world @ obj.pose.bones[name].head for name in bones])
    return np.swapaxes(heads, 0, 1) * 100 / rig_size(obj)


def gaps(obj, after, before, offset=(0, 0, 0)):
    return np.linalg.norm(after - before - np.array(offset) * 100 / rig_size(obj), axis=-1)


def contacts(report, bone):
    """A mask of the frames for each of the bone's contacts."""
    spans = [span for span in report.contacts if span.name == bone]
    return [(span.start <= FRAMES) & (span.end >= FRAMES) for span in spans]


def middle(mask):
    return int(np.median(FRAMES[mask]))


def waving(mode="QUATERNION"):
    obj = rigs.armature(rigs.humanoid(), mode=mode)
    rigs.animate(obj, FRAMES, swing=0.3)
    return obj


def towards_shoulder(obj, frame):
    hand, shoulder = paths(obj, "Hand.L", "Arm.L", frames=[frame])[:, 0] * rig_size(obj) / 100
    return (shoulder - hand) * 0.3 + (0, 0, 0.05)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY"])
def test_a_hand_lands_where_it_was_put(mode, output):
    obj = waving(mode)
    obj.location, obj.rotation_euler, obj.scale = (1, 2, 3), (0.3, 0, 1), (2, 2, 2)
    source = obj.animation_data.action
    original = action_contents(source)
    extract(output=output)
    [before], keys = paths(obj, "Hand.L"), contents(curves_of(obj))
    poses, offset = results.key_frames(playing.current(obj)), towards_shoulder(obj, 33)
    assert bpy.ops.keypose.move_limb(bone="Hand.L", frame=33, offset=offset) == {"FINISHED"}
    [after] = paths(obj, "Hand.L")
    assert gaps(obj, after, before, offset)[33] < UNMOVED
    share = np.clip(1 - np.abs(FRAMES - 33) / 15, 0, 1)
    assert gaps(obj, after, before, np.outer(share**2 * (3 - 2 * share), offset)).max() < 0.6
    assert gaps(obj, after, before)[share == 0].max() < UNMOVED
    now = contents(curves_of(obj))
    changed = {place[0].split('"')[1] for place in now if now[place] != keys.get(place)}
    assert changed == {"Arm.L", "Forearm.L", "Hand.L"}
    assert np.array_equal(results.key_frames(playing.current(obj)), poses)
    assert action_contents(source) == original


@pytest.mark.parametrize(
    ("walk", "bone", "foot", "output"),
    [
        (fk_walk, "Foot.L", "Foot.L", "REDUCE"),
        (fk_walk, "Leg1.L", "Foot.L", "LAYERS"),
        (ik_walk, "Goal.L", "Foot.L", "REDUCE"),
        (ik_walk, "Foot.L", "Foot.L", "LAYERS"),
        (lambda: rigs.rigify_walk(3), "foot_ik.L", "DEF-foot.L", "REDUCE"),
        (rigify_fk_walk, "foot_fk.L", "DEF-foot.L", "LAYERS"),
    ],
)
def test_a_planted_foot_moves_with_its_whole_contact(walk, bone, foot, output):
    obj = walk()
    earlier, step, later, *_ = contacts(extract(output=output), foot)
    before, other = paths(obj, foot, foot.replace(".L", ".R"))
    keys = contents(curves_of(obj))
    bpy.ops.keypose.move_limb(bone=bone, frame=middle(step), offset=ASIDE, falloff=2)
    after, other_after = paths(obj, foot, foot.replace(".L", ".R"))
    assert gaps(obj, after, before, ASIDE)[step].max() < LANDED
    moved = gaps(obj, after, before)
    assert moved[earlier | later].max() < UNMOVED
    assert gaps(obj, other_after, other).max() < UNMOVED
    assert np.abs(np.diff(moved)).max() < moved.max() / 3, "it eases through the steps"
    if walk is ik_walk:
        now = contents(curves_of(obj))
        assert all("Goal.L" in place[0] for place in now if now[place] != keys.get(place))


@pytest.mark.parametrize(
    ("walk", "output"), [(fk_walk, "REDUCE"), (fk_walk, "LAYERS"), (ik_walk, "REDUCE")]
)
def test_the_new_place_is_held(walk, output):
    obj = walk()
    obj.rotation_euler.z = 1
    steps = contacts(extract(output=output), "Foot.L")
    for _ in range(2):
        bpy.ops.keypose.move_limb(bone="Foot.L", frame=middle(steps[1]), offset=ASIDE / 2)
    [placed], planted = paths(obj, "Foot.L"), np.any(steps, 0)
    assert hold_contacts(subjects.lead(obj)) == (0, [])

    def slip():
        return gaps(obj, paths(obj, "Foot.L")[0], placed)

    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    assert slip()[middle(steps[1])] < LANDED
    if output == "LAYERS":
        assert slip()[planted].max() < LANDED
        bpy.ops.keypose.flatten()
        assert slip()[planted].max() < LANDED
    [placed] = paths(obj, "Foot.L")
    for tolerance in (2, 0.7):
        extract(keep_edits=True, tolerance=tolerance)
        assert slip()[planted].max() < 2 * LANDED
    move(obj, "Hips", (0, 0, -0.03))
    bpy.ops.keypose.hold_contacts()
    assert slip()[planted].max() < 2 * LANDED


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_new_fit_holds_a_moved_contact_without_hold_contacts(output):
    obj = fk_walk()
    step = contacts(extract(output=output), "Foot.L")[1]
    bpy.ops.keypose.move_limb(bone="Foot.L", frame=middle(step), offset=ASIDE)
    [placed] = paths(obj, "Foot.L")
    extract(keep_edits=True, tolerance=4)
    assert gaps(obj, paths(obj, "Foot.L")[0], placed)[middle(step)] < LANDED


def test_a_foot_in_the_air_leaves_its_contacts():
    obj = fk_walk()
    steps = contacts(extract(), "Foot.L")
    frame = (FRAMES[steps[0]][-1] + FRAMES[steps[1]][0]) // 2
    [before] = paths(obj, "Foot.L")
    bpy.ops.keypose.move_limb(bone="Foot.L", frame=frame, offset=(0, 0, 0.1), falloff=40)
    [after] = paths(obj, "Foot.L")
    assert gaps(obj, after, before, (0, 0, 0.1))[frame] < UNMOVED
    assert gaps(obj, after, before)[np.any(steps, 0)].max() < UNMOVED


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_loop_stays_closed(output):
    obj = fk_walk()
    extract(output=output, loop=True)
    ends = obj.animation_data.action.curve_frame_range[:]
    for bone in ("Foot.L", "Foot.R"):
        [before] = paths(obj, bone, frames=ends)
        bpy.ops.keypose.move_limb(bone=bone, frame=ends[0], offset=ASIDE)
        assert gaps(obj, paths(obj, bone, frames=ends)[0], before, ASIDE).max() < LANDED


@pytest.mark.parametrize("seed", range(6))
def test_knees_never_flip_in_any_combination(seed):
    rng = np.random.default_rng([7, seed])
    obj = fk_walk(rng.choice(["QUATERNION", "XYZ", "AXIS_ANGLE"]))
    options = {name: bool(rng.integers(2)) for name in ("lock_feet", "denoise")}
    report = extract(output=OUTPUTS[seed % 2], **options)
    if seed % 3 == 0:
        pose = min(report.key_frames, key=lambda frame: abs(frame - 36))
        bpy.ops.keypose.retime_pose(frame=pose, to=pose + 3)
    for _ in range(2):
        frame, offset = int(rng.integers(73)), rng.normal(0, 0.1, 3)
        before, hip = paths(obj, "Foot.L", "Leg0.L", frames=[frame])[:, 0]
        bpy.ops.keypose.move_limb(bone="Foot.L", frame=frame, offset=offset)
        hips, knees, feet = paths(obj, "Leg0.L", "Leg1.L", "Foot.L")
        thighs, shins = knees - hips, feet - knees
        length = np.linalg.norm(thighs[0]) + np.linalg.norm(shins[0])
        beyond = max(gaps(obj, hip, before, offset) - length, 0)
        assert gaps(obj, feet[frame], before, offset) < beyond + LANDED
        assert (np.cross(thighs, shins)[:, 0] > -0.02 * length**2).all()


def test_out_of_reach_says_how_far_and_where():
    obj = waving()
    extract()
    mover = LimbMover(subjects.lead(obj), 30)
    hand = mover.grab("Hand.L")
    shortfall, misses = mover.move(np.array([0, 0, 2]), 15)
    reached = paths(obj, "Hand.L", frames=[30])[0, 0] * rig_size(obj) / 100
    assert shortfall == pytest.approx(np.linalg.norm(hand + np.array([0, 0, 2]) - reached), 1e-3)
    assert [(miss.name, miss.start, miss.end) for miss in misses] == [("Hand.L", 30, 30)]


@pytest.mark.parametrize("walk", [fk_walk, ik_walk])
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_drag_shows_the_pose_and_leaves_no_trace(walk, output):
    obj = walk()
    extract(output=output)
    go_to(30)
    foot, before = obj.pose.bones["Foot.L"], snapshot()
    start, mover = np.array(foot.head), LimbMover(subjects.lead(obj), 30)
    assert np.allclose(mover.grab("Foot.L"), start, atol=1e-3)
    assert not mover.show(np.array([0, 0, -1]))
    assert mover.show(ASIDE)
    assert np.allclose(foot.head, start + ASIDE, atol=1e-3)
    mover.hide()
    assert np.allclose(foot.head, start, atol=1e-4)
    assert snapshot() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bone": "Nose"}, "no bone"),
        ({"bone": "Hips"}, "does not move a hand or foot"),
        ({"bone": ""}, "which hand or foot"),
        ({"frame": 500}, "outside the action"),
        ({"offset": (1e30, 0, 0)}, "out of the reach"),
        ({"bone": "Foot.R"}, "locked curves"),
    ],
)
def test_bad_input_changes_nothing(arguments, message):
    obj = fk_walk()
    extract()
    curve_of(obj.pose.bones["Leg1.R"], "rotation_quaternion", 1).lock = True
    before = snapshot()
    with pytest.raises(RuntimeError, match=message):
        bpy.ops.keypose.move_limb(**{"bone": "Foot.L", "frame": 30, "offset": ASIDE} | arguments)
    assert snapshot() == before


def test_the_change_can_end_on_the_neighbouring_main_poses():
    obj = waving()
    extract()
    start, frame, end = map(int, results.key_frames(playing.current(obj), main_only=True)[1:4])
    [before], offset = paths(obj, "Hand.L"), towards_shoulder(obj, frame)
    bpy.ops.keypose.move_limb(bone="Hand.L", frame=frame, offset=offset, to_main_poses=True)
    moved = gaps(obj, paths(obj, "Hand.L")[0], before)
    assert moved[(start >= FRAMES) | (end <= FRAMES)].max() < UNMOVED
    assert moved[[(start + frame) // 2, (frame + end + 1) // 2]].min() > moved[frame] / 4


def test_a_moved_contact_follows_its_keys():
    obj = fk_walk()
    step = contacts(extract(), "Foot.L")[1]
    bpy.ops.keypose.move_limb(bone="Foot.L", frame=middle(step), offset=ASIDE)
    [placed] = paths(obj, "Foot.L")
    for curve in curves_of(obj):
        for key in curve.keyframe_points:
            for point in (key.co, key.handle_left, key.handle_right):
                point.x += 20
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    [held] = paths(obj, "Foot.L", frames=FRAMES + 20)
    assert gaps(obj, held, placed)[middle(step)] < LANDED
