"""Summary: the paper's key poses, with tangents that follow the source between them."""

import numpy as np

from . import budget, rotations, segmentation
from .analysis import Analysis
from .curves import VALUE, Basis, Curves, align
from .motion import Motion
from .options import Options
from .steps import Array, Steps, chunks

DRAFT_ROWS = 500


def key_frames(analysis: Analysis, options: Options, draft: bool = False) -> Steps[Array]:
    """On whole frames, unless the count needs those between. A draft looks at fewer of them."""
    count = (yield from budget.count(analysis, options)) - analysis.calibrated
    times, fixed = analysis.motion.times[analysis.skipped :], analysis.fixed_frames(options)
    is_fixed, shortest = np.isin(times, fixed), options.min_length
    rows = np.flatnonzero((times % 1 == 0) | is_fixed)
    if count > segmentation.largest_count(len(rows), shortest):
        rows = np.arange(len(times))
    if draft and (stride := len(rows) // max(DRAFT_ROWS, 3 * count)) > 1:
        rows, shortest = np.union1d(rows[::stride], np.flatnonzero(is_fixed)), 0
    points = segmentation.features(analysis.states, options.velocity_weight)[rows]
    found = yield from segmentation.key_rows(
        points, count, shortest, np.flatnonzero(is_fixed[rows])
    )
    return np.union1d(times[rows[found]], fixed)


def curves_through(motion: Motion, moving: Array, frames: Array) -> Curves:
    keys = np.searchsorted(motion.times, frames)
    knots = Curves.through(frames, motion.values[:, keys][moving]).knots
    aligned, frozen = np.ones(knots[:, VALUE].shape, bool), np.zeros(knots.shape, bool)
    frozen[:, VALUE] = True
    align(knots, aligned)
    basis = Basis(frames, motion.times)
    for part in chunks(len(moving), len(motion.times) // 8 + 1, at_least=1):
        values = motion.values[moving[part]]
        knots[..., part] = basis.fit(knots[..., part], values, aligned[:, part], frozen[..., part])
    return Curves(frames, knots, aligned)


def astray(motion: Motion, curves: Curves) -> list[str]:
    """The bones that somewhere face more than a right angle away from the source."""
    lost = np.zeros(len(motion.rig), bool)
    for part in chunks(len(motion.times), len(motion.rig)):
        source = motion.values[:, part]
        played = np.where(
            motion.free[:, None], curves.at(motion.times[part]).astype(np.float32), source
        )
        for mode, joints, channels in motion.rotations():
            p, q = (
                rotations.to_quaternion(mode, motion.rotation_values(joints, channels, values))
                for values in (source, played)
            )
            turned = (np.abs((p * q).sum(0)) < np.cos(np.pi / 4)) & motion.is_sample[part]
            lost[joints] |= turned.any(-1)
    return [motion.rig.names[joint] for joint in np.flatnonzero(lost)]
