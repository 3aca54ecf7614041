"""Time warps, on random requests."""

import numpy as np
import pytest

from keypose.core.math.time_map import TimeMap
from keypose.core.math.warp import landed, warp

NONE = np.zeros(0)


def moving(start, frame, to, end, poses=NONE):
    return warp(TimeMap(np.array([start, frame, end]), np.array([start, to, end])), NONE, poses)


@pytest.mark.parametrize("seed", range(30))
def test_poses_keep_their_order_and_are_whole_where_there_is_room(seed):
    rng = np.random.default_rng(seed)
    frame, to = rng.integers(1, 40, 2).astype(float)
    poses = np.union1d(rng.integers(0, 41, rng.integers(30)), [0, frame, 40])
    time = moving(0, frame, to, 40, poses)
    assert (np.diff(time.source) > 0).all()
    assert time.to_result(np.array([-3, 0, frame, 40, 50])) == pytest.approx([-3, 0, to, 40, 50])
    ends = TimeMap(np.array([0, frame, 40]), np.array([0, to, 40]))
    new = landed(poses, time, ends).to_result(poses)
    assert (np.diff(new) > 0).all()
    for side, room in ((poses < frame, to), (poses > frame, 40 - to)):
        assert side.sum() > room or new[side] == pytest.approx(new[side].round())


def test_speed_changes_gently_and_meets_the_rest():
    time = moving(0, 20, 26, 40)
    speeds = np.diff(time.to_source(np.arange(-2, 43)))
    assert np.abs(np.diff(speeds)).max() < 0.25


def test_two_retimings_compose():
    first, second = moving(0, 10, 14, 30), moving(8, 25, 20, 50)
    frames = np.linspace(-5, 60, 200)
    both = first.then(second)
    assert both.to_result(frames) == pytest.approx(second.to_result(first.to_result(frames)))
    assert both.to_source(both.to_result(frames)) == pytest.approx(frames)
