"""Stage 1: the motion as the later stages want it."""

from dataclasses import dataclass, replace

import numpy as np

from ..edit.change import Edits
from ..model.levers import levers
from ..model.motion import Motion
from ..model.promise import ROUNDING
from ..options import Options
from ..steps import Array, Steps
from .denoise import denoised
from .edited import changed, retimed, with_own_curves
from .loops import Seam, seam_of
from .t_pose import starts_with_t_pose
from .unwrap import unwrapped


@dataclass(frozen=True)
class Prepared:
    motion: Motion
    t_pose: Motion | None  # the sample in front of it, if that is one
    seam: Seam | None  # if it is a loop
    levers: Array  # (C,), how far a unit of each channel moves what one sees
    edits: Edits | None = None  # those that the motion has


def prepare(source: Motion, options: Options) -> Steps[Prepared]:
    motion, t_pose = unwrapped(source), None
    if options.frame_start is None and starts_with_t_pose(motion):
        second = np.flatnonzero(motion.is_sample)[1]
        motion, t_pose = motion.during(slice(second, None)), motion.during(np.array([0]))
    lever = levers(motion)
    motion = _without_rounding_noise(motion, lever)
    seam = seam_of(motion, lever)
    yield "Learning the motion"
    if options.denoise:
        motion = yield from denoised(motion, seam)
    return Prepared(motion, t_pose, seam, lever)


def with_edits(prepared: Prepared, edits: Edits, options: Options) -> Prepared:
    """The last step, since the user edited what all the others gave. It takes a whole clip."""
    start, t_pose = options.frame_start, prepared.t_pose
    if t_pose:
        start = float(edits.times.to_result(prepared.motion.times[0]))
        t_pose = with_own_curves(changed(t_pose, edits), edits)
    motion = retimed(prepared.motion, edits, start, options.frame_end)
    motion = with_own_curves(changed(motion, edits), edits)
    lever = levers(motion)
    motion = _without_rounding_noise(motion, lever)
    return Prepared(motion, t_pose, seam_of(motion, lever), lever, edits)


def _without_rounding_noise(motion: Motion, lever: Array) -> Motion:
    # Through constraints and drivers, a bone may move far more than hangs from it.
    reach = lever if motion.rig.predicted.all() else np.maximum(lever, 1)
    still = motion.free & (np.ptp(motion.values, axis=1) * reach <= ROUNDING)
    return replace(motion, values=np.where(still[:, None], motion.values[:, :1], motion.values))
