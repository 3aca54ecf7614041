"""Stage 1: the motion as the later stages want it."""

from dataclasses import dataclass, replace

import numpy as np

from ..analyse.contacts import Contact, on_samples
from ..edit.change import Edits
from ..measure.report import Repair
from ..model.evaluator import Evaluator
from ..model.levers import levers
from ..model.motion import Motion
from ..model.promise import ROUNDING
from ..options import Options
from ..steps import Array, Steps
from .denoise import denoised
from .denoise.noise import is_noisy
from .edited import changed, retimed, with_own_curves
from .lock_feet import locked, player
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
    raw: Motion | None = None  # the motion before the options altered it, if they did
    repairs: tuple[Repair, ...] = ()
    is_noisy: bool = False  # before any cleaning
    contacts: tuple[Contact, ...] | None = None  # those that were locked


def prepare(
    source: Motion, options: Options, evaluator: Evaluator | None = None
) -> Steps[Prepared]:
    motion, t_pose = unwrapped(source), None
    if options.frame_start is None and starts_with_t_pose(motion):
        second = np.flatnonzero(motion.is_sample)[1]
        motion, t_pose = motion.during(slice(second, None)), motion.during(np.array([0]))
    lever = levers(motion)
    motion = _without_rounding_noise(motion, lever)
    seam = seam_of(motion, lever)
    yield "Learning the motion"
    raw = motion if options.alters else None
    repairs: list[Repair] = []
    noisy = is_noisy(motion.samples, lever)
    if options.denoise:
        motion, seam, repairs = yield from denoised(motion, seam, lever, noisy, options)
    contacts = None
    if options.lock_feet:
        motion, contacts = yield from locked(
            motion, seam, player(evaluator, motion), options.contacts
        )
        motion = _without_rounding_noise(motion, lever)
    return Prepared(
        motion,
        t_pose,
        seam,
        lever,
        raw=raw,
        repairs=tuple(repairs),
        is_noisy=noisy,
        contacts=contacts,
    )


def with_edits(prepared: Prepared, edits: Edits, options: Options) -> Prepared:
    """The last step, since the user edited what all the others gave. It takes a whole clip."""
    start, t_pose = options.frame_start, prepared.t_pose
    if t_pose:
        start = float(edits.times.to_result(prepared.motion.times[0]))
        t_pose = with_own_curves(changed(t_pose, edits), edits)

    def edited(motion: Motion) -> Motion:
        motion = retimed(motion, edits, start, options.frame_end)
        return with_own_curves(changed(motion, edits), edits)

    motion = edited(prepared.motion)
    lever = levers(motion)
    motion = _without_rounding_noise(motion, lever)
    first, last = motion.times[[0, -1]]
    repairs = (each.retimed(lambda f: float(edits.times.to_result(f))) for each in prepared.repairs)
    return replace(
        prepared,
        motion=motion,
        t_pose=t_pose,
        seam=seam_of(motion, lever),
        levers=lever,
        edits=edits,
        contacts=prepared.contacts
        and on_samples(prepared.contacts, motion.samples.times, edits.times),
        raw=prepared.raw and edited(prepared.raw),
        repairs=tuple(each for each in repairs if each.end >= first and each.start <= last),
    )


def _without_rounding_noise(motion: Motion, lever: Array) -> Motion:
    # Through constraints and drivers, a bone may move far more than hangs from it.
    reach = lever if motion.rig.predicted.all() else np.maximum(lever, 1)
    still = motion.free & (np.ptp(motion.values, axis=1) * reach <= ROUNDING)
    return replace(motion, values=np.where(still[:, None], motion.values[:, :1], motion.values))
