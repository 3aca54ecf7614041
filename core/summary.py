"""Summary's curves: exact source poses, with tangents that follow the source between them."""

import numpy as np

from . import rotations
from .curves import VALUE, Basis, Curves, align
from .motion import Motion
from .steps import Array, chunks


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
