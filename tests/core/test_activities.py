from dataclasses import replace

import numpy as np
import pytest
from routines import BONES, boundaries, routine
from scipy.spatial.distance import cdist
from skeletons import moving

from keypose.core.errors import KeyposeError
from keypose.core.segmentation import Spread
from keypose.core.splitting import Splitting
from keypose.core.steps import finish
from keypose.core.summary import activities as module

PLAN = [("walk", 6), ("squat", 5), ("walk", 4), ("stand", 3), ("wave", 5)]


def take(plan, fps=30, seed=0):
    turns, path = routine(plan, fps, seed)
    motion = moving({"Hips": path}, fps)
    joints = np.repeat([motion.rig.names.index(name) for name in BONES], 3)
    values = np.vstack([motion.values, *turns.transpose(0, 2, 1)]).astype(np.float32)
    return replace(
        motion,
        joints=np.append(motion.joints, joints),
        components=np.append(motion.components, np.tile([3, 4, 5], len(BONES))),
        values=values,
        free=np.ones(len(values), bool),
    )


def find(motion, **options):
    found = finish(module.activities(motion, Splitting(**options)))
    return np.array([each.start for each in found]), [each.label for each in found]


@pytest.mark.parametrize(("rate", "fps"), [(24, 24), (30, 30), (120, 120), (120, 24)])
def test_boundaries_and_labels_at_any_frame_rate(rate, fps):
    starts, labels = find(replace(take(PLAN, rate, seed=rate + fps), fps=fps))
    assert labels == ["A", "B", "A", "Idle", "C"]
    assert starts[1:] / rate == pytest.approx(boundaries(PLAN), abs=0.35)


@pytest.mark.parametrize(("name", "seconds"), [("walk", 150), ("squat", 12), ("wave", 1)])
def test_one_activity_has_no_boundary(name, seconds):
    assert find(take([(name, seconds)]))[1] == ["A"]


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_a_few_frames_are_one_activity(frames):
    assert find(take(PLAN).during(slice(frames)))[0].tolist() == [0]


def test_a_count_is_exact_and_takes_the_clearest_boundaries():
    motion = take(PLAN)
    assert [len(find(motion, count=count)[0]) for count in (1, 2, 9, 69)] == [1, 2, 9, 69]
    assert find(motion, count=5)[0][1:] / 30 == pytest.approx(boundaries(PLAN), abs=0.35)
    with pytest.raises(KeyposeError, match="largest possible is 69"):
        find(motion, count=70)


def test_sensitivity_finds_more():
    motion = take(PLAN)
    low, usual, high = (len(find(motion, sensitivity=each)[0]) for each in (0.1, 1, 10))
    assert low < usual < high


def test_calibration_poses_are_told_from_standing_still():
    plan = [("t", 1), ("walk", 5), ("stand", 3), ("t", 3), ("squat", 5), ("t", 1)]
    starts, labels = find(take(plan))
    assert labels == ["Calibration", "A", "Idle", "Calibration", "B", "Calibration"]
    assert starts[1:] / 30 == pytest.approx(boundaries(plan), abs=0.35)


@pytest.mark.parametrize("fps", [24, 120])
@pytest.mark.parametrize(("steps", "seconds"), [("bend wave", 2.5), ("bend wave squat", 4.5)])
def test_the_steps_of_a_chore_are_one_activity(steps, seconds, fps):
    chore = [(name, seconds) for name in steps.split() * 3]
    plan = [("walk", 7), *chore, ("walk", 7)]
    motion, ends = take(plan, fps), boundaries(plan)[[0, -1]]
    assert find(motion)[0][1:] / fps == pytest.approx(ends, abs=0.5)
    assert find(motion, count=3)[0][1:] / fps == pytest.approx(ends, abs=0.5)
    assert find(motion, sensitivity=3)[0][1:] / fps == pytest.approx(boundaries(plan), abs=0.5)


def test_a_chore_of_minutes_is_one_activity():
    assert find(take([("bend", 3), ("wave", 3)] * 25))[1] == ["A"]


def test_long_activities_stay_apart_when_they_alternate():
    assert find(take([("bend", 8), ("wave", 8)] * 2))[1] == ["A", "B", "A", "B"]


def test_rests_between_activities_stay_apart():
    plan = [("walk", 5), ("stand", 4), ("bend", 5), ("stand", 4), ("wave", 5)]
    assert find(take(plan))[1] == ["A", "Idle", "B", "Idle", "C"]


@pytest.mark.parametrize("pose", ["t", "a"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_short_calibration_parts_two_takes_of_one_activity(pose, count):
    plan = [(pose, 1), ("walk", 5), (pose, 1.8), ("walk", 5)]
    starts, labels = find(take(plan), count=count)
    assert labels == ["Calibration", "A", "Calibration", "A"]
    assert starts[1:] / 30 == pytest.approx(boundaries(plan), abs=0.35)


@pytest.mark.parametrize("count", [3, 5, 20])
def test_calibration_poses_come_on_top_of_a_count(count):
    labels = find(take([("walk", 4), ("t", 2), ("wave", 4), ("squat", 4)]), count=count)[1]
    assert (len(labels), labels.count("Calibration")) == (count + 1, 1)


@pytest.mark.parametrize("plan", [[("flap", 4)], [("walk", 3), ("t", 0.7), ("walk", 3)]])
def test_moving_or_pausing_with_the_arms_out_is_no_calibration(plan):
    assert not len(finish(module.calibrations(take(plan))))


def test_a_rest_pose_at_ease_is_no_calibration():
    motion = take([("stand", 4), ("wave", 4)])
    motion.values[3:, :120] = 0
    assert find(motion)[1] == ["Idle", "A"]


def test_a_t_pose_on_the_first_frame_is_left_out():
    motion = take([("squat", 4)])
    motion.values[:, 0] = 0
    starts, labels = find(motion)
    assert (starts.tolist(), labels) == ([1], ["A"])


def test_the_points_have_the_products_of_a_gaussian_kernel():
    features = np.random.default_rng(1).normal(0, 0.05, (40, 6))
    points = finish(module._embedded(features.repeat(module.POOL, 0)))
    exact = np.exp(-cdist(features, features, "sqeuclidean") / (2 * module.KERNEL_WIDTH**2))
    assert np.abs(points @ points.T - exact).mean() < 0.03


def test_the_search_finds_the_best_of_all_partitions():
    points, nodes = np.random.default_rng(2).normal(size=(11, 2)).cumsum(0), np.arange(12)

    def cost(bounds):
        return sum(len(p) * p.var(0).sum() + 1.5 for p in np.split(points, bounds[1:-1]))

    every = ([0, *(n for n in range(1, 11) if bits >> (n - 1) & 1), 11] for bits in range(1024))
    best = min((each for each in every if np.diff(each).min() >= 2), key=cost)
    assert finish(module._cheapest(Spread(points, False), nodes, 1.5, 2, 99)).tolist() == best
