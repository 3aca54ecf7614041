"""The root's path, travel from the feet and floor drift, on motions whose path is known."""

from dataclasses import replace

import gaits
import numpy as np
import pytest
from preparing import place_of, prepared, turning
from skeletons import SIZE, moving, walk

from keypose.core.filters.feet.drift import without_drift
from keypose.core.model.evaluator import kinematic_playback
from keypose.core.model.seam import continued
from keypose.core.steps import finish

ROOT, HIPS = 0, 1


def eased(move, hold=0):
    shares = ((np.arange(move + 2 * hold + 1) - hold) / move).clip(0, 1)
    return shares**2 * (3 - 2 * shares)


def facing(motion, headings):
    return turning(motion, "Hips", np.outer(headings, (0, 0, 1)))


def root_of(motion, **options):
    """The (T, 3) places and (T,) headings of the extracted root. The body must play as before."""
    result = prepared(motion, root_motion="EXTRACT", **options).motion
    world = kinematic_playback(result)
    if not options.get("loop"):
        assert np.allclose(world[1:], kinematic_playback(motion)[1:], atol=1e-4)
    return place_of(result, ROOT), np.unwrap(np.arctan2(world[ROOT, 0, 1], world[ROOT, 0, 0]))


def foot_of(motion, side="L"):
    return place_of(motion, motion.rig.names.index(f"Foot.{side}"))


def lifted(motion, heights):
    values = motion.values.copy()
    values[2] += heights
    return replace(motion, values=values)


def crouch(depths):
    """The hips sink, and the feet stay."""
    down = np.outer(depths, (0, 0, -1))
    return moving({"Hips": down, "Shin.L": -down, "Shin.R": -down}, 30)


@pytest.mark.parametrize("seed", range(8))
def test_the_root_goes_from_rest_to_rest_and_never_back(seed):
    rng = np.random.default_rng(seed)
    shares = eased(rng.integers(8, 70), rng.choice([0, 3, 10, 40]))
    distance, angle = rng.uniform(0.1, 3), rng.uniform(0.3, 7)
    motion = facing(moving({"Hips": np.outer(shares, (0, -distance, 0))}, 30), angle * shares)
    places, headings = root_of(motion)
    assert np.allclose(places[[0, -1]], [(0, 0, 0), (0, -distance, 0)], atol=1e-3)
    assert headings[[0, -1]] == pytest.approx([0, angle], abs=1e-3)
    assert np.diff(places[:, 1]).max() < 1e-5
    assert np.diff(headings).min() > -1e-5
    assert np.abs(places[:, 1] + distance * shares).max() < 0.06 * SIZE


@pytest.mark.parametrize("phase", [0, 1, 2, 4])
def test_a_walk_that_is_cut_mid_stride_has_no_sway_at_its_ends(phase):
    motion = walk(4.3, 30)
    sway = np.sin(2 * np.pi * motion.times / 36 + phase)
    motion.values[0] += 0.04 * sway
    places, headings = root_of(facing(motion, 0.15 * sway))
    assert np.abs(places[:, 0]).max() < 0.006
    assert np.abs(headings).max() < 0.02


def test_the_root_does_not_cut_the_corner_of_a_fast_bend():
    motion = walk(3, 30)
    angles = 0.021 * motion.times
    path = 3.6 * np.c_[1 - np.cos(angles), -np.sin(angles)]
    motion.values[:2] = path.T
    places, _ = root_of(facing(motion, angles))
    assert np.linalg.norm(places[:, :2] - path, axis=1).max() < 0.055 * SIZE


def lap():
    angles = np.linspace(0, 2 * np.pi, 301)
    path = 2 * np.c_[1 - np.cos(angles), -np.sin(angles), 0 * angles]
    swing = np.outer(np.sin(10 * angles), (0, 0.2, 0))
    return facing(moving({"Hips": path, "Shin.L": swing, "Shin.R": -swing}, 30), angles), path


def test_a_lap_keeps_its_travel_and_its_turn():
    motion, path = lap()
    places, headings = root_of(motion)
    assert np.abs(places - path).max() < 0.06 * SIZE
    assert headings[-1] == pytest.approx(2 * np.pi, abs=0.01)
    staying = prepared(motion, root_motion="IN_PLACE").motion
    assert np.abs(place_of(staying, HIPS)[:, :2]).max() < 0.06 * SIZE


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 1, 0)])
def test_a_flip_or_a_cartwheel_does_not_turn_the_root(axis):
    shares = eased(30, 20)
    path = np.c_[0 * shares, -shares, 2 * shares * (1 - shares)]
    motion = turning(moving({"Hips": path}, 30), "Hips", np.outer(2 * np.pi * shares, axis))
    places, headings = root_of(motion)
    assert np.ptp(headings) < 0.01
    assert np.ptp(places[:, 2]) < 1e-5


@pytest.mark.parametrize("rise", [0.34, -0.34])
def test_the_root_takes_the_stairs(rise):
    motion = walk(5, 30, rise=rise)
    places, _ = root_of(motion)
    assert np.abs(places[:, 2] - rise * motion.times / 36).max() < 0.06
    staying = prepared(motion, root_motion="IN_PLACE").motion
    assert np.ptp(place_of(staying, HIPS)[:, 2]) < 0.12
    assert not root_of(motion, root_up=False)[0][:, 2].any()


def test_the_root_stays_down_in_a_jump_and_follows_one_onto_a_box():
    shares = ((np.arange(120) - 50) / 20).clip(0, 1)
    for box in (0, 0.5):
        path = np.c_[0 * shares, -shares, 2 * shares * (1 - shares) + box * shares]
        heights = root_of(moving({"Hips": path}, 30))[0][:, 2]
        assert (heights.min(), heights.max(), heights[-1]) == pytest.approx((0, box, box), abs=1e-3)
    into_the_air = moving({"Hips": path[:60]}, 30)
    assert np.ptp(root_of(into_the_air)[0][:, 2]) < 0.01


@pytest.mark.parametrize("options", [{}, {"loop": True, "cycle": 0}])
def test_a_crouch_is_no_descent(options):
    assert np.ptp(root_of(crouch(0.4 * eased(30, 20)), **options)[0][:, 2]) < 1e-4


def test_lying_down_is_no_descent():
    angles = np.pi / 2 * eased(30, 30)
    path = 0.95 * np.c_[0 * angles, np.sin(angles), np.cos(angles) - 1]
    motion = turning(moving({"Hips": path}, 30), "Hips", np.outer(angles, (-1, 0, 0)))
    assert not root_of(motion)[0][:, 2].any()


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize("heading", [0, 2])
@pytest.mark.parametrize(("forward", "sideways"), [(True, False), (False, True), (False, False)])
def test_the_root_takes_only_the_chosen_directions(forward, sideways, heading, loop):
    motion = walk(3.6, 30)
    ahead, left = -1j * np.exp(1j * heading), np.exp(1j * heading)
    path = (ahead + left) * motion.times / 36
    motion.values[:2] = path.real, path.imag
    motion = facing(motion, heading + 0 * motion.times)
    places, _ = root_of(motion, root_forward=forward, root_sideways=sideways, loop=loop)
    speed = complex(*(places[-1] - places[0])[:2]) * 36 / (len(places) - 1)
    assert speed == pytest.approx(ahead * forward + left * sideways, abs=0.01)


def test_a_root_that_does_not_turn_still_travels():
    motion, path = lap()
    places, headings = root_of(motion, root_turn=False)
    assert np.ptp(headings) < 1e-5
    assert np.abs(places - path).max() < 0.06 * SIZE


@pytest.mark.parametrize(("duration", "loop"), [(4, False), (4, True), (gaits.CYCLE, True)])
@pytest.mark.parametrize("rate", [30, 120])
def test_a_walk_in_place_gets_its_travel_from_its_feet(duration, loop, rate):
    motion = walk(duration, rate, in_place=True)
    result = prepared(motion, travel_from_feet=True, loop=loop, root_motion="EXTRACT")
    assert result.course.speed == pytest.approx(gaits.STRIDE / gaits.CYCLE, rel=0.01)
    played = continued(result.motion, result.seam, 2 * rate) if loop else result.motion
    feet, seconds = foot_of(played), played.times / rate
    for start, end in gaits.stances(seconds[-1], gaits.PHASES["L"]):
        stance = feet[(seconds >= start) & (seconds <= end)]
        assert not len(stance) or np.ptp(stance, axis=0).max() < 0.01


def test_the_feet_give_a_changing_speed():
    travelling = walk(6, 3000)
    rows = np.round(np.linspace(0, 1, 181) ** 1.5 * 17000).astype(int)
    travelling = replace(walk(6, 30), values=travelling.values[:, rows])
    in_place = replace(travelling, values=travelling.values.copy())
    in_place.values[1] = 0
    result = prepared(in_place, travel_from_feet=True).motion
    assert np.abs(place_of(result, HIPS) - place_of(travelling, HIPS)).max() < 0.05


def test_the_feet_add_nothing_to_a_body_that_travels_or_stands():
    for motion in (walk(3, 30, slide=0.2), crouch(0.3 * eased(30, 10))):
        result = prepared(motion, travel_from_feet=True).motion
        assert np.allclose(place_of(result, HIPS), place_of(motion, HIPS), atol=1e-4)


@pytest.mark.parametrize("speed", [-0.03, 0.01, 0.04])
@pytest.mark.parametrize("stands", [False, True])
def test_lock_feet_puts_a_drifting_capture_back_on_the_floor(speed, stands):
    level = crouch(0.1 + 0.05 * np.sin(np.arange(361) / 10)) if stands else walk(12, 30)
    locked = prepared(lifted(level, speed * level.times / 30), lock_feet=True).motion
    assert np.abs(foot_of(locked)[:, 2] - foot_of(level)[:, 2]).max() < 0.035


def test_lock_feet_does_not_hold_a_capture_below_the_ground_that_it_rises_through():
    level = walk(12, 30)
    locked = prepared(lifted(level, np.linspace(-0.1, 0.1, len(level.times))), lock_feet=True)
    assert np.abs(foot_of(locked.motion)[:, 2] - foot_of(level)[:, 2]).max() < 0.035


@pytest.mark.parametrize("rise", [0.05, -0.05])
def test_a_slight_rise_among_uneven_steps_is_no_drift(rise):
    level = walk(12, 30)
    steps = 0.025 * (-1) ** np.arange(21) + np.linspace(0, rise, 21)
    uneven = lifted(level, np.interp(level.times, 18 * np.arange(21), steps))
    assert finish(without_drift(uneven, kinematic_playback)) is uneven


def test_a_body_that_comes_back_to_its_floor_has_not_drifted():
    level = walk(12, 30)
    raised = lifted(level, np.interp(level.times, [30, 45, 300, 315], [0, 0.16, 0.27, 0]))
    assert finish(without_drift(raised, kinematic_playback)) is raised


@pytest.mark.parametrize("rise", [0.34, -0.34, 0.09])
def test_lock_feet_leaves_stairs_and_ramps(rise):
    motion = walk(8, 30, rise=rise)
    locked = prepared(motion, lock_feet=True).motion
    assert np.abs(place_of(locked, HIPS) - place_of(motion, HIPS))[:, 2].max() < 0.02


def test_lock_feet_takes_the_drift_out_of_a_jump_onto_a_box():
    shares = ((np.arange(300) - 140) / 20).clip(0, 1)
    path = np.c_[0 * shares, -shares, 2 * shares * (1 - shares) + 0.4 * shares]
    level = moving({"Hips": path}, 30)
    locked = prepared(lifted(level, 0.02 * level.times / 30), lock_feet=True).motion
    assert np.abs(place_of(locked, HIPS) - place_of(level, HIPS))[:, 2].max() < 0.05
