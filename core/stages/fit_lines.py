"""Stage 4 for a file: linear keys, rounded where that costs little."""

from dataclasses import replace

import numpy as np

from ..fit.linear.search import Storage, with_linear_keys
from ..fit.stepped import stepped_parts
from ..fit.through import through_poses
from ..math.curves import Curves, Part
from ..math.rotations import norm
from ..model.metric import Metric
from ..model.promise import PLANTED_SHARE
from ..options import Options
from ..stages.analyse import Analysis
from ..stages.choose import Choice
from ..stages.goals import goal_for
from ..steps import Array, Steps, chunks

ROUNDING_SHARE = 0.08  # of the tolerance: if rounding costs more, the keys stay as they are


def fit_lines(
    analysis: Analysis,
    choice: Choice,
    options: Options,
    tracks: Array,
    storage: Storage,
    given: Array | None = None,
) -> Steps[tuple[tuple[Part, ...], bool]]:
    """Parts for all channels, and whether their quaternions are rounded.

    Channels that are not free are not fitted. They get keys on the `given` frames.
    """
    motion, rounded = analysis.motion, False
    moving = np.flatnonzero(np.isin(tracks, tracks[analysis.moving]))
    still = np.setdiff1d(np.flatnonzero(motion.free), [*moving, *analysis.stepped])
    parts = [through_poses(motion, still, np.unique(motion.times[[0, -1]]))] if len(still) else []
    if given is not None:
        held = np.flatnonzero(~motion.free)
        parts.append(Part(held, Curves.through(given, motion.values[held][:, motion.rows(given)])))
    if len(moving):
        # Some players do not normalise rounded quaternions, which costs as much again.
        loss = yield from _rounding_loss(analysis, moving, storage)
        if rounded := loss < ROUNDING_SHARE * choice.distance:
            choice = replace(choice, distance=choice.distance - loss)
        goal = yield from goal_for(analysis, choice, options, moving)
        storage = storage if rounded else replace(storage, rounding=None)
        parts += yield from with_linear_keys(goal, tracks[moving], storage)
    return (*parts, *stepped_parts(motion, analysis.stepped)), rounded


def _rounding_loss(analysis: Analysis, moving: Array, storage: Storage) -> Steps[float]:
    """In percent, with a key on every sample."""
    samples, worst = analysis.samples, 0.0
    turns = moving[samples.quaternions(moving)]
    if storage.rounding is None or not turns.size:
        return np.inf
    metric = Metric.of(samples, moving[:0], samples.rig.seen)
    for chunk in chunks(len(samples.times), max(len(samples.rig), metric.width)):
        exact = samples.during(chunk)
        values = exact.values.copy()
        values[turns] = storage.rounding(values[turns] / norm(values[turns]))
        both = exact, replace(exact, values=values)
        states = (metric.state(analysis.kinematics.of(motion), values[:0]) for motion in both)
        worst = max(worst, metric.worst(*states))
        yield "Converting the poses"
    return worst / PLANTED_SHARE
