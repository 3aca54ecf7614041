from dataclasses import replace

import numpy as np
import pytest
from pykalman import KalmanFilter
from scipy.linalg import block_diag, subspace_angles
from scipy.spatial.distance import pdist

from keypose.core import lds
from keypose.core.steps import finish


def spiral(angle, decay):
    return decay * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def system(seed, noise=0.3, channels=9):
    """Two damped oscillations, seen through noisy channels."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(0, 0.1, (4, 4))
    return lds.Model(
        transition=block_diag(spiral(0.15, 0.98), spiral(0.5, 0.95)),
        transition_noise=mixing @ mixing.T + 0.01 * np.eye(4),
        observation=rng.normal(size=(channels, 4)),
        observation_noise=noise**2 * rng.uniform(0.5, 2, channels),
        first_mean=rng.normal(size=4),
        first_covariance=np.eye(4),
    )


def simulate(model, frames, seed=0):
    """Observations without and with their noise."""
    rng = np.random.default_rng(seed)
    states = [model.first_mean]
    for push in rng.multivariate_normal(np.zeros(4), model.transition_noise, frames - 1):
        states.append(model.transition @ states[-1] + push)
    clean = np.array(states) @ model.observation.T
    return clean, clean + rng.normal(size=clean.shape) * np.sqrt(model.observation_noise)


def reference(model):
    return KalmanFilter(
        transition_matrices=model.transition,
        transition_covariance=model.transition_noise,
        observation_matrices=model.observation,
        observation_covariance=np.diag(model.observation_noise),
        initial_state_mean=model.first_mean,
        initial_state_covariance=model.first_covariance,
    )


@pytest.mark.parametrize("frames", [2, 3, 12, 200])
@pytest.mark.parametrize("noise", [0.01, 0.3, 10])  # the covariances settle at once, or hardly
def test_smoother_and_likelihood_equal_pykalmans(noise, frames):
    model = system(frames, noise)
    _, y = simulate(model, frames)
    found, (means, covariances) = lds.smooth(model, y), reference(model).smooth(y)
    np.testing.assert_allclose(found.means, means, atol=1e-7)
    np.testing.assert_allclose(found.covariance_sum, covariances.sum(0), rtol=1e-6, atol=1e-10)
    np.testing.assert_allclose(found.first_covariance, covariances[0], atol=1e-8)
    np.testing.assert_allclose(found.last_covariance, covariances[-1], atol=1e-8)
    assert found.log_likelihood == pytest.approx(reference(model).loglikelihood(y), rel=1e-6)


def test_a_round_of_em_equals_pykalmans():
    _, y = simulate(system(0), 80)
    (start, _), (found, _) = (finish(lds.learn(y, 4, rounds)) for rounds in (0, 1))
    names = ["transition_matrices", "transition_covariance", "initial_state_mean"]
    names += ["observation_matrices", "observation_covariance", "initial_state_covariance"]
    expected = reference(start).em(y, n_iter=1, em_vars=names)
    for ours, theirs in (
        (found.transition, expected.transition_matrices),
        (found.transition_noise, expected.transition_covariance),
        (found.observation, expected.observation_matrices),
        (found.observation_noise, np.diag(expected.observation_covariance)),
        (found.first_mean, expected.initial_state_mean),
        (found.first_covariance, expected.initial_state_covariance),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("size", [2, 4, 7])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_the_likelihood_never_falls(noise, size):
    _, y = simulate(system(size, noise), 120)
    y = np.column_stack([y - y.mean(0), np.zeros(120)])
    found = np.array([finish(lds.learn(y, size, rounds))[1].log_likelihood for rounds in range(15)])
    assert np.diff(found).min() > -1e-7 * np.abs(found).max()
    assert found[-1] > found[0]


def test_a_known_system_is_recovered():
    truth = system(1, noise=0.5, channels=12)
    _, y = simulate(truth, 6000)
    model, smoothed = finish(lds.learn(y, 4, 40))
    poles, true_poles = (np.sort(np.linalg.eigvals(m.transition)) for m in (model, truth))
    np.testing.assert_allclose(poles, true_poles, atol=0.015)
    np.testing.assert_allclose(model.observation_noise, truth.observation_noise, rtol=0.1)
    assert subspace_angles(model.observation, truth.observation).max() < 0.05
    assert smoothed.log_likelihood > lds.smooth(truth, y).log_likelihood


def test_states_shed_more_noise_than_principal_components():
    clean, y = simulate(system(2, noise=1), 400)
    centred = y - y.mean(0)
    components = centred @ np.linalg.svd(centred, full_matrices=False)[2][:4].T
    ours, theirs = (pdist(x) - pdist(clean) for x in (finish(lds.states(y, 4)), components))
    assert np.abs(ours).mean() < 0.7 * np.abs(theirs).mean()


def test_state_distance_is_pose_distance():
    model = system(3)
    clean, _ = simulate(replace(model, observation=model.observation * (9, 3, 1, 1)), 100)
    np.testing.assert_allclose(pdist(finish(lds.states(clean, 4))), pdist(clean), rtol=1e-2)


def test_the_state_size_is_automatic_unless_it_is_set():
    _, y = simulate(system(4, noise=0.01, channels=30), 300)
    assert [finish(lds.states(y, size)).shape for size in (0, 2)] == [(300, 4), (300, 2)]


@pytest.mark.parametrize("size", [0, 20])
@pytest.mark.parametrize(
    "poses",
    [
        np.ones((1, 5)),
        np.eye(2, 5),
        np.eye(3, 50),
        np.ones((40, 5)),
        np.arange(40.0)[:, None] * (1, 2, 0),
        (np.arange(40)[:, None] == 20) * (1e-9, 0),
    ],
    ids=["one frame", "two frames", "three frames", "still", "straight", "tiny blip"],
)
def test_degenerate_data_keeps_its_distances(poses, size):
    found = pdist(finish(lds.states(poses, size)))
    np.testing.assert_allclose(found, pdist(poses), atol=0.01 * np.ptp(poses))
