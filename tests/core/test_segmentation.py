from itertools import combinations, pairwise

import numpy as np
import pytest
import ruptures
from motions import wander

from keypose.core import segmentation
from keypose.core.errors import KeyposeError
from keypose.core.steps import finish


def key_rows(*args):
    return finish(segmentation.key_rows(*args)).tolist()


def cost(points, rows):
    """Equations 4 and 5, for key rows that are the first and each segment's last."""
    parts = np.split(points, np.array(rows[1:-1], int) + 1)
    return sum(((part - part.mean(0)) ** 2).sum() for part in parts)


def brute_force(points, count, min_length, pins=()):
    last = len(points) - 1
    splits = ([0, *inner, last] for inner in combinations(range(1, last), count - 2))
    allowed = (
        rows
        for rows in splits
        if set(pins) <= set(rows) and all(b - a >= min_length for a, b in pairwise([-1, *rows[1:]]))
    )
    return min(allowed, key=lambda rows: cost(points, rows))


@pytest.mark.parametrize("min_length", [1, 2, 3])
@pytest.mark.parametrize("count", [2, 3, 4, 6])
@pytest.mark.parametrize("block", [3, segmentation.BLOCK])  # pruning starts with the second block
def test_equals_brute_force(count, min_length, block, monkeypatch):
    monkeypatch.setattr(segmentation, "BLOCK", block)
    points = np.random.default_rng([count, min_length]).normal(size=(16, 3))
    assert key_rows(points, count, min_length) == brute_force(points, count, min_length)


@pytest.mark.parametrize("pins", [[4], [2, 12], [0, 7, 15]], ids=str)
@pytest.mark.parametrize("block", [3, segmentation.BLOCK])
def test_the_rest_is_optimal_around_pins(pins, block, monkeypatch):
    monkeypatch.setattr(segmentation, "BLOCK", block)
    points = np.random.default_rng(pins).normal(size=(16, 3)).cumsum(0)
    assert key_rows(points, 6, 2, np.array(pins)) == brute_force(points, 6, 2, pins)


@pytest.mark.parametrize(
    ("frames", "count", "min_length"), [(280, 6, 15), (250, 11, 10), (150, 9, 2), (313, 7, 15)]
)
def test_equals_ruptures(frames, count, min_length):
    points = wander(np.random.default_rng(count), frames, columns=6)
    ends = ruptures.Dynp("l2", min_size=min_length, jump=1).fit(points).predict(count - 2)
    assert key_rows(points, count, min_length) == [0, *(end - 1 for end in ends)]


def test_equals_a_search_without_pruning_on_a_long_clip():
    points = wander(np.random.default_rng(0), 1500, pace=20, columns=6)
    totals = np.full((1501, 40), np.inf)  # by the number of points and of segments
    totals[0, 0] = 0
    for stop in range(5, 1501):
        back, lengths = points[:stop][::-1], np.arange(1, stop + 1)
        costs = (back**2).sum(1).cumsum() - (back.cumsum(0) ** 2).sum(1) / lengths
        totals[stop, 1:] = (totals[stop - lengths[4:], :-1] + costs[4:, None]).min(0)
    assert cost(points, key_rows(points, 40, 5)) == pytest.approx(totals[-1, -1], rel=1e-9)


@pytest.mark.parametrize(("count", "min_length"), [(30, 5), (100, 2), (41, 50)])
def test_very_long_takes_come_close_to_the_optimum(count, min_length, monkeypatch):
    points = wander(np.random.default_rng(0), 2000, pace=20, columns=6)
    best = cost(points, key_rows(points, count, min_length))
    monkeypatch.setattr(segmentation, "EXACT_FRAMES", 600)
    monkeypatch.setattr(segmentation, "EXACT_COUNT", 90)
    rows = key_rows(points, count, min_length)
    assert len(rows) == count
    assert np.diff([-1, *rows[1:]]).min() >= min_length
    assert cost(points, rows) < 1.03 * best


@pytest.mark.parametrize(
    ("frames", "min_length", "largest"), [(100, 15, 7), (90, 15, 7), (9, 1, 9)]
)
def test_an_impossible_count_names_the_largest_possible(frames, min_length, largest):
    points = np.random.default_rng(0).normal(size=(frames, 2))
    assert len(set(key_rows(points, largest, min_length))) == largest
    with pytest.raises(KeyposeError, match=rf"\b{largest}\b"):
        key_rows(points, largest + 1, min_length)


def test_features_give_the_distance_of_equation_3():
    states = wander(np.random.default_rng(0), 50)
    velocities = np.diff(states, axis=0)

    def from_first(points):
        return ((points[1:49] - points[0]) ** 2).sum(1)

    none, single, triple = (from_first(segmentation.features(states, mu)) for mu in (0, 1, 3))
    np.testing.assert_allclose(none, from_first(states))
    per_velocity = (single - none) / from_first(velocities)
    np.testing.assert_allclose(per_velocity, per_velocity[0])
    np.testing.assert_allclose(triple - none, 3 * (single - none))


def test_the_defaults_find_the_same_moments_at_24_and_240_frames_a_second():
    states = wander(np.random.default_rng(1), 1200, pace=80, columns=5)
    fast, slow = (key_rows(segmentation.features(states[::step], 0.5), 7) for step in (1, 10))
    np.testing.assert_allclose(np.add(slow, 1), np.add(fast, 1) / 10, atol=1)  # segment ends


@pytest.mark.parametrize(
    ("count", "min_length", "pins"),
    [(8, 0, ()), (30, 12, (101, 777)), (90, 0, (500,)), (134, 9, ()), (1200, 1, ())],
)
def test_a_long_take_comes_close_to_the_optimum(monkeypatch, count, min_length, pins):
    points = wander(np.random.default_rng(2), 1200, columns=4)
    best = key_rows(points, count, min_length, np.array(pins))
    monkeypatch.setattr(segmentation, "EXACT_FRAMES", 700)
    monkeypatch.setattr(segmentation, "EXACT_COUNT", 80)
    rows = key_rows(points, count, min_length, np.array(pins))
    assert len(set(rows)) == count
    assert {0, *pins, 1199} <= set(rows)
    assert np.diff([-1, *rows[1:]]).min() >= min_length
    assert cost(points, rows) <= 1.05 * cost(points, best) + 1e-3
