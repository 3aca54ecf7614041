"""What the root takes, travel from the feet and floor drift, as Blender plays them."""

import bpy
import gaits
import laps
import numpy as np
import pytest
import rigs
from extracting import action_contents, extract
from playback import go_to
from strides import FRAMES, PERIOD, capture

SPEED = gaits.STRIDE / gaits.CYCLE
CONTROLS = ["torso", "hand_ik.L", "hand_ik.R", "foot_ik.L", "foot_ik.R"]


def glide(obj, velocity, frames=FRAMES):
    """Adds a steady velocity to the keys of the bones that carry the body."""
    bones = obj.pose.bones
    names = CONTROLS if "torso" in bones else ["Hips", *(n for n in bones.keys() if "Goal" in n)]  # noqa: SIM118
    path = np.outer(frames / bpy.context.scene.render.fps, velocity)
    for bone in (bones[name] for name in names if name in bones):
        locations = []
        for frame in frames:
            go_to(frame)
            locations.append(bone.location[:])
        rigs.key(
            bone, "location", frames, locations + path @ np.array(bone.bone.matrix_local.to_3x3())
        )
    return obj


def character(kind):
    if kind == "rigify":
        bpy.context.scene.render.fps = 25
        return rigs.rigify_walk(3)
    return capture(root=kind == "ik", ik=kind == "ik")


@pytest.mark.parametrize("kind", ["fk", "ik", "rigify"])
def test_a_walk_in_place_travels_again(kind):
    obj = glide(character(kind), (0, SPEED, 0))
    in_place = laps.played(obj, FRAMES[::5])
    report = extract(travel_from_feet=True, root_motion="EXTRACT", output="MARK")
    assert report.course.speed == pytest.approx(SPEED, rel=0.02)
    travel = np.outer(FRAMES[::5] / 25, (0, -SPEED, 0)) * 100 / report.rig_size
    assert np.abs(laps.played(obj, FRAMES[::5]) - in_place - travel[:, None, None]).max() < 2


@pytest.mark.parametrize("kind", ["fk", "ik", "rigify"])
def test_lock_feet_removes_a_drift(kind):
    obj = character(kind)
    before = laps.played(obj, FRAMES[::5])
    glide(obj, (0, 0, 0.05))
    extract(lock_feet=True, output="MARK")
    errors = (laps.played(obj, FRAMES[::5]) - before)[..., 2].mean((1, 2))
    assert np.ptp(errors) < 2  # the drift is 8 %


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_choice_of_what_the_root_takes_plays_the_same_walk(seed):
    rng = np.random.default_rng([7, seed])
    obj = capture(root=rng.random() < 0.5, ik=rng.random() < 0.5)
    names = "root_forward root_sideways root_up root_turn travel_from_feet lock_feet loop"
    options = {name: bool(rng.integers(2)) for name in names.split()}
    if options["travel_from_feet"]:
        glide(obj, (0, SPEED, 0))
    source = obj.animation_data.action
    contents = action_contents(source)
    report = extract(root_motion="EXTRACT", output=rng.choice(["REDUCE", "LAYERS"]), **options)
    points = laps.played(obj, report.course.start + np.arange(2 * PERIOD + 1))
    walked = np.linalg.norm(points[-1, 0, 0] - points[0, 0, 0]) * report.rig_size / 100
    assert walked == pytest.approx(2 * gaits.STRIDE, rel=0.03)
    assert report.worst_error <= 1
    assert action_contents(source) == contents
