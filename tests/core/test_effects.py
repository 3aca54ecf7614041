"""The fit's model of what controls move, and the placing of joints that ride on others."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from keypose.core.body.response import Response
from keypose.core.fit.tolerance.effects import NAME, Effects
from keypose.core.model.metric import SLOTS, Metric, Space
from keypose.core.model.riders import Riders

HEAD, KNEE, ANKLE, TOE = range(4)  # joints, which two channels move: the torso and the foot


@pytest.fixture
def leg():
    effects = np.zeros((4, SLOTS, 2), np.float32)
    effects[HEAD, 0], effects[KNEE, 0] = (1, 0), (0.3, 0.4)
    effects[ANKLE, 0], effects[TOE, 1] = (0.001, 1), (0, 1.5)
    tightness = np.ones((4, 2, 3), np.uint8)
    tightness[TOE, 1, 1] = 10
    motion = SimpleNamespace(properties=np.arange(2), rig=SimpleNamespace(seen=np.ones(4, bool)))
    goal = SimpleNamespace(moving=np.arange(2), motion=motion, tightness=tightness)
    response = Response(np.zeros(4, bool), effects.max((0, 1)), effects.any(1), effects)
    return goal, Effects.of(goal, response, 1, 1)


def test_a_planted_toe_tightens_only_what_the_foot_alone_moves(leg):
    goal, effects = leg
    clusters = effects.clusters.reshape(4, SLOTS)
    assert clusters[ANKLE, 0] == clusters[TOE, 1]
    tightness = effects.tightness(goal)[clusters[[HEAD, KNEE, ANKLE], 0]]
    assert tightness.tolist() == [[1, 1, 1], [1, 1, 1], [1, 10, 1]]


def test_the_drifts_of_a_cluster_add_in_squares(leg):
    _, effects = leg
    [measure] = effects.in_metric(Metric(()), np.zeros(2)).measures
    residuals = measure.residuals({Space.VALUES: np.full((2, 1), 0.01)})
    errors = np.linalg.norm(residuals, axis=1)[effects.clusters[::SLOTS][:3], 0]
    assert measure.name == NAME
    np.testing.assert_allclose(errors, [1, 0.5, 1.5], rtol=1e-4)


def test_an_error_that_no_nudge_showed_is_not_lost(leg):
    _, effects = leg
    for point in range(len(effects.clusters)):
        errors = np.eye(len(effects.clusters))[:, [point]]
        assert effects.split(errors).max() == 1


@pytest.mark.parametrize("seed", range(3))
def test_riders_follow_their_anchor_and_notice_when_it_is_squashed(seed):
    rng = np.random.default_rng(seed)
    pose = rng.normal(size=(3, 4, 3))
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    world = np.array([pose @ turn, pose @ np.diag([1, 2, 1])])
    world[:, :, 3] += rng.normal(size=3)
    riders = Riders.of(np.zeros(3, int), np.array([True, True, False]), pose)
    placed = world * np.array([1, 0, 0])[:, None, None]
    riders.place(placed, np.array([1, 2]))
    np.testing.assert_allclose(placed, world, atol=1e-4)
    assert riders.deformed(world).tolist() == [[False] * 3, [False, False, True]]
