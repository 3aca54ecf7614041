"""Seeded property tests, on generated rigs and motions."""

import bpy
import laps
import numpy as np
import pytest
from extracting import extract, keeps_promise, poses_of
from fbx_players import imported, importers, points
from motions import MODES, wander
from playback import ROUNDING, Recording, assert_promise, curves_of, go_to, samples
from rigs import (
    activate,
    animate,
    armature,
    face,
    flip_signs,
    humanoid,
    key,
    prop,
    rotate,
    skin,
    tree,
)
from scipy.spatial.transform import Rotation
from strides import PERIOD, capture

from keypose import add_root_bone
from keypose.scene import files, height, results
from keypose.scene.actions import playing
from keypose.scene.assets import marking

pytestmark = pytest.mark.slow

EXACT = 10 * ROUNDING


def random_take(rng, ragged=False):
    """Any rig at any size, with rests, spins, jitter and pops. Ragged curves miss some keys."""
    obj = armature(tree(rng.integers(2, 14), rng.integers(1000), roots=rng.integers(1, 3)))
    obj.location, obj.scale = rng.normal(size=3), np.full(3, 10 ** rng.uniform(-1, 1))
    obj.rotation_euler = rng.normal(size=3)
    count = rng.integers(12, 100)
    frames = rng.integers(-50, 500) + np.arange(count) * rng.choice([1, 1, 1, 0.5, 0.8])
    clock = np.cumsum(wander(rng, count, columns=1) > -0.5).clip(max=count - 1)

    def motion(size):
        smooth = wander(rng, count, size, pace=rng.uniform(3, 15))[clock]
        jitter = rng.normal(0, size / 50, (count, 3)) * (rng.random() < 0.2)
        pop = (np.arange(count)[:, None] > rng.integers(count)) * size * (rng.random() < 0.1)
        return smooth + jitter + pop

    for number, bone in enumerate(obj.pose.bones):
        rows, kind = np.arange(count), "LINEAR"
        if ragged and number:
            rows = np.unique(rng.choice(rows, rng.integers(1, count)))
            kind = rng.choice(["LINEAR", "BEZIER", "BEZIER", "CONSTANT", "SINE"])
        bone.rotation_mode = rng.choice(MODES)
        spin = clock[:, None] * rng.normal(0, 0.1, 3) * (rng.random() < 0.2)
        turns = Rotation.from_rotvec(spin) * Rotation.from_rotvec(motion(rng.choice([0.1, 0.8])))
        if not bone.parent or rng.random() < 0.85:
            rotate(bone, frames[rows], turns[rows], kind)
        if not bone.parent or rng.random() < 0.2:
            key(bone, "location", frames[rows], motion(0.1)[rows], kind)
        if rng.random() < 0.15:
            key(bone, "scale", frames[rows], np.exp(motion(0.15))[rows], kind)
    if rng.random() < 0.3:
        key(obj, "location", frames, motion(obj.scale.x / 3))
    if not ragged:
        flip_signs(obj, rng.integers(1000))
    return obj


def random_options(rng):
    return {"tolerance": rng.choice([0.2, 1, 1, 4]), "handles": rng.choice(["AUTO", "SMOOTH"])}


@pytest.mark.parametrize("seed", range(40))
def test_the_promise_holds(seed):
    rng = np.random.default_rng([0, seed])
    keeps_promise(random_take(rng, ragged=seed % 3 == 2), **random_options(rng))


@pytest.mark.parametrize("seed", range(16))
def test_the_promise_holds_under_constraints(seed):
    rng = np.random.default_rng([1, seed])
    obj = random_take(rng)
    *others, last = obj.pose.bones
    target = armature({"Goal": (None, (0, 0, 0), (0, 0, 1))}, "Target")
    target.parent = obj
    key(target, "location", range(-50, 600), wander(rng, 650, 0.3, pace=20))
    activate(obj)
    last.constraints.new(rng.choice(["IK", "DAMPED_TRACK", "STRETCH_TO"])).target = target
    others[-1].bone.use_inherit_rotation = bool(rng.integers(2))
    keeps_promise(obj, **random_options(rng))


@pytest.mark.parametrize("breakdowns", ["DETAILS", "LIMBS", "NONE"])
@pytest.mark.parametrize("seed", range(4))
def test_the_promise_holds_for_characters(seed, breakdowns):
    rng = np.random.default_rng([5, seed, len(breakdowns)])
    held = {"Grip": ("Hand.R", (-0.75, 0, 1.45), (-0.75, -0.03, 1.45))}
    obj = armature(humanoid(seed == 0) | face() | held, mode=rng.choice(["QUATERNION", "XYZ"]))
    obj.data.bones["Grip"].use_deform = False
    frames, take = range(1, 41), rng.integers(1000)
    animate(obj, frames, take, swing=0.2)
    small = [name for name in obj.pose.bones.keys() if name.startswith(("Face", "Finger"))]  # noqa: SIM118
    animate(obj, frames, take, swing=0.15, pace=2, bones=small)
    mesh = skin(obj, rng.uniform(0.02, 0.25), take)
    mesh.modifiers[0].use_deform_preserve_volume = seed > 1
    prop(obj, "Grip", rng.uniform(0.3, 1.5))
    if seed % 2:
        constraint = obj.pose.bones["Forearm.L"].constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget, constraint.influence = obj, "Arm.L", 0.5
    keeps_promise(obj, breakdowns=breakdowns, **random_options(rng))


@pytest.mark.parametrize("seed", range(8))
def test_the_promise_holds_for_any_skin(seed):
    rng = np.random.default_rng([6, seed])
    obj = random_take(rng, ragged=seed % 3 == 2)
    skin(obj, rng.uniform(0.05, 0.5), seed)
    prop(obj, rng.choice(obj.pose.bones.keys()))
    keeps_promise(obj, **random_options(rng))


@pytest.mark.parametrize("seed", range(16))
def test_a_count_is_met_and_its_error_is_reported(seed):
    rng = np.random.default_rng([2, seed])
    obj = random_take(rng, ragged=seed % 2)
    source = Recording(obj, halfway=False)
    count, method = rng.integers(2, len(source.frames)), rng.choice(["PLAYBACK", "SUMMARY"])
    report = extract(method=method, target="COUNT", count=count)
    errors = source.errors()
    assert len(poses_of(obj)) == count + any("calibration" in note for note in report.notes)
    assert errors.table[[0, -1]].max() < EXACT
    assert report.worst_error == pytest.approx(errors.worst, rel=1e-3, abs=EXACT)


@pytest.mark.parametrize("seed", range(16))
def test_marking_moves_nothing(seed):
    rng = np.random.default_rng([3, seed])
    obj = random_take(rng, ragged=True)
    source = Recording(obj, halfway=False)
    extract(output="MARK", method="SUMMARY", count=5)
    assert source.errors().worst < EXACT


@pytest.mark.parametrize("seed", range(24))
def test_a_range_keeps_the_promise_inside_and_moves_nothing_outside(seed):
    rng = np.random.default_rng([4, seed])
    obj = random_take(rng, ragged=seed % 2)
    frames = samples(curves_of(obj))
    start, end = np.sort(rng.choice(frames, 2, replace=False))
    inside = Recording(obj, frames[(frames >= start) & (frames <= end)])
    if seed % 3 == 0:
        extract(tolerance=5)
    around = np.union1d(frames, np.arange(frames[0] // 1 - 3, frames[-1] + 3))
    outside = Recording(obj, around[(around < start) | (around > end)], halfway=False)
    options = random_options(rng)
    report = extract(frame_start=start, frame_end=end, **options)
    assert outside.errors().worst < EXACT
    assert_promise(inside, report.key_frames, options["tolerance"])


@pytest.mark.parametrize("seed", range(6))
def test_a_figure_gets_its_height_and_the_promise_holds(seed):
    rng = np.random.default_rng([25, seed])
    obj, metres = random_take(rng, ragged=seed % 2), 10 ** rng.uniform(-1, 2)
    skin(obj, rng.uniform(0.05, 0.5), seed)
    prop(obj, rng.choice(obj.pose.bones.keys()))
    files.set_height(obj, metres)
    assert height.of(obj) == pytest.approx(metres, rel=1e-3)
    keeps_promise(obj, **random_options(rng))


@pytest.mark.parametrize("seed", range(4))
def test_an_export_at_a_higher_rate_keeps_the_promise(seed, tmp_path):
    rng = np.random.default_rng([25, seed])
    source = Recording(random_take(rng, ragged=seed % 2), halfway=False)
    extract(output=rng.choice(["REDUCE", "MARK"]))
    # Ten frames to each of the scene's meet all that `random_take` keys.
    settings = {"frame_rate": 240, "all_actions": seed < 2, "loop_suffix": True}
    bpy.ops.keypose.export_fbx(filepath=str(path := tmp_path / "take.fbx"), **settings)
    played = imported(importers()[0], path, (source.frames - source.frames[0]) * 10)
    assert np.linalg.norm(points(played, source) - source.points, axis=-1).max() <= 1


@pytest.mark.parametrize("seed", range(12))
def test_any_combination_of_game_options_repeats_and_travels_as_asked(seed):
    rng = np.random.default_rng([26, seed])
    obj = capture(rng.choice(["QUATERNION", "ZXY"]), root=seed % 3 == 0, pace=float(seed % 4 > 0))
    if seed % 3 == 1:
        add_root_bone(obj)
    switches = "root_forward", "root_sideways", "root_up", "root_turn", "face_forward"
    extras = "keep_turn", "from_origin", "travel_from_feet", "lock_feet"
    options = {name: bool(rng.random() < 0.5) for name in (*switches, *extras)}
    if options["keep_turn"]:
        options |= {"root_forward": True, "root_turn": True}
    root_motion = rng.choice(["KEEP", "IN_PLACE", "EXTRACT"])
    output = rng.choice(["REDUCE", "LAYERS"])
    report = extract(loop=True, root_motion=root_motion, output=output, tolerance=0.5, **options)
    course = report.course
    assert course.end - course.start == PERIOD
    assert (course.stride > 0.5) == (seed % 4 > 0 or options["travel_from_feet"])

    points = laps.played(obj, course.start + PERIOD * np.arange(-1, 5)) * report.rig_size / 100
    places = (points[..., 0] + 1j * points[..., 1]).reshape(6, -1)
    turn = np.radians(course.turn) * options["keep_turn"]
    shifts = places[1:] - places[:-1] * np.exp(1j * turn)
    assert np.abs(shifts - shifts.mean()).max() < 0.01
    travels = root_motion != "IN_PLACE" or not options["root_forward"]
    assert np.abs(np.diff(places.mean(1))) == pytest.approx(course.stride * travels, abs=0.1)
    if options["from_origin"] and travels:
        go_to(course.start)
        assert (obj.matrix_world @ obj.pose.bones["Hips"].head).xy.length < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_an_applied_asset_plays_as_it_did_in_its_library(seed, tmp_path):
    rng = np.random.default_rng([27, seed])
    obj = random_take(rng, ragged=seed % 2)
    extract(output=("REDUCE", "LAYERS")[seed // 2], **random_options(rng))
    in_library = Recording(obj, halfway=False)
    listing = marking.Listing("Clip", "", "", [], np.zeros((8, 8, 3)))
    marking.mark({obj: playing.current(obj)}, listing)
    files.save(path := tmp_path / "library.blend")
    obj.animation_data_clear()
    bpy.data.batch_remove(bpy.data.actions)
    for bone in obj.pose.bones:
        if seed == 0 and not bone.parent:
            bone.rotation_mode = rng.choice(MODES)
    bpy.ops.keypose.apply_clip(filepath=str(path), name="Clip")
    assert in_library.errors().worst < EXACT
    assert not results.is_edited(playing.current(obj))
