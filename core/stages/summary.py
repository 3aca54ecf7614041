"""Summary: the paper's key poses, from the segments of the LDS states."""

import numpy as np

from .. import segmentation
from ..fit.parts import stepped_channels
from ..options import Options
from ..steps import Array, Steps
from ..summary.pose_vectors import pose_vectors
from .analyse import Analysis

DRAFT_ROWS, ROWS_PER_POSE = 500, 3  # what a draft looks at: enough for a slider's step


def key_frames(
    analysis: Analysis, options: Options, count: int, required: Array, draft: bool
) -> Steps[Array]:
    """On whole frames, unless the count needs those between."""
    times, shortest = analysis.motion.times, options.min_length
    is_required = np.isin(times, required)
    rows = np.flatnonzero((times % 1 == 0) | is_required)
    if count > segmentation.largest_count(len(rows), shortest):
        rows = np.arange(len(times))
    if draft and (stride := len(rows) // max(DRAFT_ROWS, ROWS_PER_POSE * count)) > 1:
        rows, shortest = np.union1d(rows[::stride], np.flatnonzero(is_required)), 0
    points = segmentation.features(analysis.states, options.velocity_weight)[rows]
    pins = np.flatnonzero(is_required[rows])
    chosen = yield from segmentation.key_rows(points, count, shortest, pins)
    return np.union1d(times[rows[chosen]], required)


def only_steps(analysis: Analysis) -> bool:
    moving = analysis.moving
    return bool(len(moving) and stepped_channels(analysis.motion)[moving].all())


def held_frames(analysis: Analysis, count: int, required: Array) -> Steps[Array]:
    """For a stepped source: each key holds its pose, so it goes where its segment starts."""
    times = analysis.motion.times
    poses = yield from pose_vectors(analysis.motion, analysis.weights, True)
    # Shifted by a row, the last row of one segment is the first of the next.
    pins = analysis.motion.rows(required)
    return times[
        (yield from segmentation.key_rows(np.vstack([poses[:1], poses[:-1]]), count, 0, pins))
    ]
