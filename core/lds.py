"""A linear dynamical system, learned by EM with Kalman smoothing.

    x[t+1] = A x[t] + w,  w ~ N(0, Q)        y[t] = C x[t] + v,  v ~ N(0, diag(R))

The covariances don't depend on the data and settle within a few frames, so only those frames are
looped over. The means then follow a constant linear recursion, which is summed by doubling.

Takes (T, D) poses y. Gives (T, d) smoothed states x.
"""

from dataclasses import dataclass, replace

import numpy as np

from .math.tiled import inner, product
from .options import MAX_STATE_DIM
from .steps import Array, Steps, finish

STAGE = "Learning the motion"
ROUNDS = 10
EXPLAINED = 0.99  # the share of variance that an automatic state size keeps
NOISE_FLOOR = 1e-6  # of the mean variance; keeps still channels and short clips regular
SETTLED = 1e-10


@dataclass(frozen=True)
class Model:
    transition: Array  # A, (d, d)
    transition_noise: Array  # Q, (d, d)
    observation: Array  # C, (D, d)
    observation_noise: Array  # R, (D,)
    first_mean: Array  # (d,)
    first_covariance: Array  # (d, d)


@dataclass(frozen=True)
class Smoothed:
    """The states given all observations."""

    means: Array  # (T, d)
    covariance_sum: Array  # over all frames
    lag_sum: Array  # of Cov(x[t+1], x[t])
    first_covariance: Array
    last_covariance: Array
    log_likelihood: float


def states(poses: Array, size: int = 0, rounds: int = ROUNDS) -> Steps[Array]:
    """(T, d) states of (T, D) poses, in the basis where state distance is pose distance."""
    centred = poses - poses.mean(0)
    if len(poses) < 3 or not centred.any():
        return centred
    model, smoothed = yield from learn(centred, size, rounds)
    return product(smoothed.means, np.linalg.qr(model.observation)[1].T)


def learn(y: Array, size: int = 0, rounds: int = ROUNDS) -> Steps[tuple[Model, Smoothed]]:
    """Fit a model to centred (T, D) observations."""
    yield STAGE
    energy = np.einsum("ti,ti->i", y, y)
    floor = NOISE_FLOOR * energy.mean() / len(y)
    model = yield from _principal_model(y, energy, size, floor)
    for _ in range(rounds):
        model = _maximise(y, energy, (yield from _smoothing(model, y, energy)), floor)
    return model, (yield from _smoothing(model, y, energy))


def smooth(model: Model, y: Array, energy: Array | None = None) -> Smoothed:
    """The Kalman filter and Rauch-Tung-Striebel smoother. `energy` is each column's sum of y²."""
    return finish(_smoothing(model, y, np.einsum("ti,ti->i", y, y) if energy is None else energy))


def _smoothing(model: Model, y: Array, energy: Array) -> Steps[Smoothed]:
    yield STAGE
    frames, a = len(y), model.transition
    weighted = model.observation / model.observation_noise[:, None]
    information, projected = model.observation.T @ weighted, product(y, weighted)
    predicted, filtered = _covariances(model, information, frames)
    settled_at = len(filtered) - 1  # from this frame on, the covariances are constant

    # The forward pass, in information form.
    carry = np.eye(len(a)) - filtered @ information
    means = product(projected, filtered[-1])
    means[:settled_at] = np.einsum("tij,tj->ti", filtered[:settled_at], projected[:settled_at])
    means[0] += carry[0] @ model.first_mean
    transitions = carry @ a
    for t in range(1, settled_at + 1):
        means[t] += transitions[t] @ means[t - 1]
    yield from _accumulate(means[settled_at:], transitions[-1])

    # The log likelihood, from the innovations.
    forecasts = np.vstack([model.first_mean, product(means[:-1], a.T)])
    expected = product(forecasts, information)
    mahalanobis = (energy / model.observation_noise).sum() + (
        forecasts * (expected - 2 * projected)
    ).sum()
    mahalanobis -= ((projected - expected) * (means - forecasts)).sum()
    log_ratios = np.linalg.slogdet(predicted)[1] - np.linalg.slogdet(filtered)[1]
    log_determinant = log_ratios.sum() + (frames - 1 - settled_at) * log_ratios[-1]
    log_determinant += frames * np.log(2 * np.pi * model.observation_noise).sum()

    # The backward pass.
    following = a @ filtered @ a.T + model.transition_noise
    gains = np.linalg.solve(following, a @ filtered).transpose(0, 2, 1)
    means[settled_at:-1] -= product(forecasts[settled_at + 1 :], gains[-1].T)
    yield from _accumulate(means[settled_at:][::-1], gains[-1])
    for t in reversed(range(settled_at)):
        means[t] += gains[t] @ (means[t + 1] - forecasts[t + 1])

    residuals = filtered - gains @ following @ gains.transpose(0, 2, 1)
    total, lag, first = _smoothed_covariances(filtered[-1], gains, residuals, frames)
    return Smoothed(
        means, total, lag, first, filtered[-1], float(-(mahalanobis + log_determinant) / 2)
    )


def _settled(new: Array, old: Array) -> bool:
    change = new - old
    return bool(np.vdot(change, change) <= SETTLED**2 * np.vdot(old, old))


def _covariances(model: Model, information: Array, frames: int) -> tuple[Array, Array]:
    """The filter's predicted and filtered covariances, up to the frame where they settle."""
    a, identity = model.transition, np.eye(len(information))
    predicted, filtered = [model.first_covariance], []
    while True:
        filtered.append(np.linalg.solve(identity + predicted[-1] @ information, predicted[-1]))
        following = a @ filtered[-1] @ a.T + model.transition_noise
        if len(filtered) == frames or _settled(following, predicted[-1]):
            return np.array(predicted), np.array(filtered)
        predicted.append(following)


def _smoothed_covariances(
    last: Array, gains: Array, residuals: Array, frames: int
) -> tuple[Array, Array, Array]:
    """The sum of the smoothed covariances, the sum of their lagged forms, and the first one."""
    settled_at = len(gains) - 1
    current, total, lag = last, last.copy(), np.zeros_like(last)
    t = frames - 2
    while t >= 0:
        gain = gains[min(t, settled_at)]
        cross = current @ gain.T
        earlier = residuals[min(t, settled_at)] + gain @ cross
        repeats = t - settled_at + 1 if t > settled_at and _settled(earlier, current) else 1
        total += repeats * earlier
        lag += repeats * cross
        current, t = earlier, t - repeats
    return total, lag, current


def _accumulate(rows: Array, step: Array) -> Steps[None]:
    """In place, rows[t] += step @ rows[t - 1] for every t in turn."""
    shift = 1
    while shift < len(rows) and np.abs(step).max() > SETTLED:
        rows[shift:] += product(np.ascontiguousarray(rows[:-shift]), step.T)
        step, shift = step @ step, 2 * shift
        yield STAGE


def _principal_model(y: Array, energy: Array, size: int, floor: float) -> Steps[Model]:
    """Where EM starts: the principal components, taken as states that are known exactly."""
    # Subspace iteration from some of the poses, with a few directions to spare.
    subspace = y[np.linspace(0, len(y) - 1, (size or MAX_STATE_DIM) + 4).astype(int)].T
    for _ in range(4):
        scores = product(y, np.linalg.qr(subspace)[0])
        yield STAGE
        subspace = inner(y, scores)
        yield STAGE
    variances, directions = np.linalg.eigh(inner(scores, scores))
    variances, directions = variances[::-1], directions[:, ::-1]
    if not size:
        size = int(np.searchsorted(np.cumsum(variances), EXPLAINED * energy.sum())) + 1
    rank = int((variances > 1e-10 * variances[0]).sum())
    means = product(scores, directions[:, : min(size, rank, MAX_STATE_DIM)])
    covariance = floor * np.eye(means.shape[1])
    model = _maximise(
        y,
        energy,
        Smoothed(means, len(y) * covariance, 0 * covariance, covariance, covariance, 0),
        floor,
    )
    return replace(model, first_covariance=model.transition_noise)


def _maximise(y: Array, energy: Array, smoothed: Smoothed, floor: float) -> Model:
    """The M step of EM."""
    x, frames = smoothed.means, len(y)
    moment = inner(x, x) + smoothed.covariance_sum
    before = moment - np.outer(x[-1], x[-1]) - smoothed.last_covariance
    after = moment - np.outer(x[0], x[0]) - smoothed.first_covariance
    lag, cross_moment = inner(x[1:], x[:-1]) + smoothed.lag_sum, inner(x, y)
    observation = product(cross_moment.T, np.linalg.inv(moment))
    transition = np.linalg.solve(before, lag.T).T
    # Clipping the eigenvalues is the exact maximum under the floor, so the likelihood still rises.
    variances, axes = np.linalg.eigh((after - transition @ lag.T) / (frames - 1))
    return Model(
        transition,
        (axes * np.maximum(variances, floor)) @ axes.T,
        observation,
        np.maximum((energy - np.einsum("id,di->i", observation, cross_moment)) / frames, floor),
        x[0].copy(),
        smoothed.first_covariance,
    )
