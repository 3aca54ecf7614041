"""Contacts, events and main poses, on motion whose truth is known."""

from itertools import combinations, pairwise

import gaits
import numpy as np
import pytest
from motions import wander
from scipy.signal import find_peaks, peak_widths
from skeletons import moving, walk

from keypose.core import pipeline
from keypose.core.body.events import Event
from keypose.core.math.peaks import reversals, summits
from keypose.core.options import Options
from keypose.core.stages.choose import choose
from keypose.core.steps import finish
from keypose.core.summary import main_poses
from keypose.core.summary.ranking import filled, ranked

DURATION = 3.6
WALKS = {
    "level": {},
    "in place": {"in_place": True},
    "upstairs": {"rise": 0.36},
    "downstairs": {"rise": -0.36},
    "sliding": {"slide": 0.2},
    "jittery": {"jitter": 0.002},
    "jittery in place": {"jitter": 0.002, "in_place": True},
}


def study(motion):
    return finish(pipeline.study(motion, Options()))


def spans(analysis, name):
    joint = analysis.motion.rig.names.index(name)
    return np.array([(each.start, each.end) for each in analysis.contacts if each.joint == joint])


def chosen(analysis, **options):
    return finish(choose(analysis, Options(**options))).exact


def shown(motion, **options):
    """The kinds of event on each main pose."""
    analysis = study(motion)
    frames = chosen(analysis, **options)
    events = main_poses.shown_by(analysis.events, frames)
    return {frame: {e.kind for e in own} for frame, own in zip(frames, events, strict=True)}


def frames_of(poses, kind):
    return [frame for frame, kinds in poses.items() if kind in kinds]


@pytest.mark.parametrize(("rate", "fps"), [(24, 24), (60, 60), (240, 240), (120, 24)])
@pytest.mark.parametrize("kind", WALKS)
def test_one_step_is_one_span(kind, rate, fps):
    analysis = study(walk(DURATION, rate, fps, **WALKS[kind]))
    wanted = {side: gaits.stances(DURATION, phase) for side, phase in gaits.PHASES.items()}
    assert len(analysis.contacts) == sum(map(len, wanted.values()))
    for side, stances in wanted.items():
        np.testing.assert_allclose(spans(analysis, f"Foot.{side}") / rate, stances, atol=0.07)


def test_feet_that_ride_unevenly_under_a_walk_in_place_keep_their_spans():
    motion = walk(DURATION, 60, in_place=True)
    frames = motion.times + 3 * np.sin(motion.times / 5)
    motion.values[:] = [np.interp(frames, motion.times, row) for row in motion.values]
    assert len(spans(study(motion), "Foot.L")) == len(gaits.stances(DURATION, gaits.PHASES["L"]))


def test_a_hand_on_a_rail_is_a_contact():
    lean = np.outer(np.sin(np.arange(90) / 14), (0.15, 0, 0))
    analysis = study(moving({"Hips": lean, "Hand.L": -lean}, 30))
    assert spans(analysis, "Hand.L").tolist() == [[0, 89]]
    assert not len(spans(analysis, "Hand.R"))


@pytest.mark.parametrize("rate", [30, 120])
def test_every_step_gets_the_same_poses_with_its_contact_and_passing_pose(rate):
    poses, step = shown(walk(6, rate)), round(gaits.CYCLE / 2 * rate)
    assert len(frames_of(poses, "TOUCH_DOWN")) == 10
    assert len(frames_of(poses, "PASSING")) >= 9
    frames = np.array(list(poses))
    steps = [frames[frames // step == number] % step for number in range(1, 9)]
    for other in steps[1:]:
        np.testing.assert_allclose(other, steps[0], atol=rate / 60)


def test_a_loose_tolerance_leaves_a_walk_its_contacts():
    poses = shown(walk(6, 30), tolerance=5)
    assert all("TOUCH_DOWN" in kinds for kinds in list(poses.values())[1:-1])
    assert frames_of(poses, "TOUCH_DOWN")[1:8] == list(range(45, 154, 18))


def test_fewer_main_poses_are_among_more_and_layers_agree():
    analysis = study(walk(6, 30))
    levels = [set(chosen(analysis, tolerance=percent)) for percent in (5, 1, 0.02)]
    assert levels[0] < levels[1] < levels[2]
    for percent, frames in zip((5, 1, 0.02), levels, strict=True):
        assert set(chosen(analysis, tolerance=percent, output="LAYERS")) == frames


@pytest.mark.parametrize("tolerance", [0.1, 1])
def test_a_count_of_layers_takes_the_best_ranks_in_the_report(tolerance):
    options = Options(output="LAYERS", tolerance=tolerance, pins=(50,))
    analysis = finish(pipeline.study(walk(DURATION, 30, jitter=0.002), options))
    poses = finish(pipeline.reduce(analysis, options)).report.main_poses
    assert sorted(pose.rank for pose in poses) == [0, 0, *range(len(poses) - 2)]
    for count in range(3, len(poses) + 1):
        frames = chosen(analysis, output="LAYERS", target="COUNT", count=count, pins=(50,))
        assert frames.tolist() == [pose.frame for pose in poses if pose.rank <= count - 3]


def test_an_extreme_has_the_prominence_of_its_swing():
    reach = np.interp(np.arange(121), [0, 30, 60, 90, 120], [0, 0.6, 0, 0.3, 0])
    analysis = study(moving({"Hand.L": np.outer(reach, (0, -1, 0))}, 30))
    swings = {e.frame: e.prominence for e in analysis.events if e.kind == "EXTREME"}
    size = analysis.motion.rig.size
    assert [swings[30], swings[90]] == pytest.approx([0.6 / size, 0.3 / size], rel=0.1)


@pytest.mark.parametrize(("contact", "best"), [(35, 26), (55, 30)], ids=["step", "kick"])
def test_a_step_is_told_by_its_passing_pose_and_a_kick_by_its_extreme(contact, best):
    motion, frames = moving({"Hips": np.zeros((61, 3))}, 30), np.array([0.0, 26, 30, 60])
    moments = {"PASSING": 26, "EXTREME": 30, "TOUCH_DOWN": contact}
    events = [Event(kind, 1, at, at, at, 0.5) for kind, at in moments.items()]
    assert finish(ranked(motion, np.zeros((61, 1)), events, frames, frames[[0, -1]]))[0] == best


def test_a_slow_motion_keeps_its_turns_at_a_loose_tolerance():
    sway = np.interp(np.arange(481), range(0, 481, 120), [0, 0.05, 0, 0.05, 0])
    analysis = study(moving({"Hand.L": np.outer(sway, (0, 1, 0))}, 30))
    assert chosen(analysis, tolerance=5) == pytest.approx([0, 120, 240, 360, 480], abs=3)


def test_a_jump_has_its_take_off_its_top_and_its_landing():
    flight = ((np.arange(120) - 40) / 40).clip(0, 1)
    jitter = np.random.default_rng(0).normal(0, 1e-4, 120)  # or it would be a baked spline
    poses = shown(moving({"Hips": np.outer(2 * flight * (1 - flight) + jitter, (0, 0, 1))}, 60))
    for kind, frame in {"TAKE_OFF": 40, "JUMP_TOP": 60, "TOUCH_DOWN": 80}.items():
        assert frames_of(poses, kind) == pytest.approx([frame], abs=3)


def test_a_hold_has_a_pose_at_each_end():
    reach = np.interp(np.arange(150), [0, 50, 100, 149], [0, 0.3, 0.3, 0.6])
    poses = shown(moving({"Hand.L": np.outer(reach, (0, -1, 0))}, 60))
    assert frames_of(poses, "HOLD_START") == pytest.approx([50], abs=3)
    assert frames_of(poses, "HOLD_END") == pytest.approx([100], abs=3)


@pytest.mark.parametrize("seed", range(20))
def test_peaks_are_those_of_scipy(seed):
    values = wander(np.random.default_rng(seed), 300, pace=1 + seed % 5, columns=1)[:, 0]
    peaks, troughs = (find_peaks(sign * values, prominence=0.7)[0] for sign in (1, -1))
    assert reversals(values, 0.7) == sorted([*peaks, *troughs])
    _, _, first, last = peak_widths(values, peaks, rel_height=0.2)
    wanted = np.c_[np.ceil(first), peaks, np.floor(last)]
    np.testing.assert_array_equal(list(summits(values, 0.7, 0.2)), wanted)


@pytest.mark.parametrize("seed", range(8))
def test_no_other_choice_of_poses_costs_less(seed, monkeypatch):
    rng, frames = np.random.default_rng(seed), np.arange(0.0, 34, 3)
    monkeypatch.setattr(main_poses, "_candidates", lambda *_: frames)
    states, pins = wander(rng, 34, pace=3), frames[[0, 4, -1]]
    events = [Event("EXTREME", 1, at - 3, at, at + 3) for at in rng.integers(4, 29, 4).tolist()]
    size = min(np.linalg.norm(np.ptp(states, axis=0)), main_poses.LARGEST_MOTION)

    def straying(a, b):
        rows = np.round(np.linspace(0, 1, 7)[1:-1] * (b - a)).astype(int)
        line = states[a] + np.outer(rows / (b - a), states[b] - states[a])
        return ((states[a + rows] - line) ** 2).sum(1).mean() / (main_poses.CURVED * size) ** 2

    segments = {pair: straying(*map(int, pair)) for pair in combinations(frames, 2)}

    def cost(chosen):
        total = sum(1 + segments[pair] for pair in pairwise(chosen))
        for event in events:
            offset = max(frame for frame in chosen if frame <= event.last) - event.frame
            near = main_poses.OFF_CENTRE * (offset / 3.5) ** 2
            total += near if offset >= -3 else main_poses.MISSED_OTHERS
        return total

    free = np.setdiff1d(frames, pins)
    choices = (sorted([*pins, *some]) for n in range(10) for some in combinations(free, n))
    motion = moving({"Hips": states}, 24)
    found = finish(main_poses.main_poses(motion, states, events, pins))
    assert cost(found) == pytest.approx(min(map(cost, choices)), rel=1e-4)


def test_frames_that_fill_a_count_are_spread_over_a_motion_that_repeats():
    times = np.arange(601.0)
    states = np.cos(2 * np.pi * times / 60)[:, None]
    chosen = filled(times, states, times[[0, -1]], 9)
    assert np.diff(chosen).max() <= 150
