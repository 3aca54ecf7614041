"""Stage 1: runs the filters that the options ask for.

In order: find a baked spline's keys, unwrap rotations, cut off a T-pose, denoise, and then foot
lock, loop and root motion. `with_edits` applies the user's edits to the outcome.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..body.contacts import Contact, on_samples
from ..edit.renew_holds import renew_holds, restored
from ..filters.denoise import denoised
from ..filters.denoise.noise import is_noisy
from ..filters.edited import changed, retimed, with_user_curves
from ..filters.feet.drift import without_drift
from ..filters.feet.lock import adjoins_other_keys, lock_feet
from ..filters.loop.closing import blend_seam
from ..filters.loop.game_clips import game_clip
from ..filters.t_pose import starts_with_t_pose
from ..model.edits import Edits
from ..model.evaluator import Evaluator, player
from ..model.motion import SAME_FRAME, Motion
from ..model.promise import ROUNDING
from ..model.report import CycleSpan, Repair
from ..model.seam import Seam, seam_of, windings
from ..model.sensitivity import sensitivities
from ..model.unbake import spline_keys
from ..model.unwrap import unwrapped, unwrapping
from ..options import Options
from ..steps import Array, Steps

JUMP = 0.9  # a sign flip changes a quaternion's largest component by 1 or more


@dataclass(frozen=True)
class Prepared:
    """The motion that the later stages fit, and what the filters learned about it."""

    motion: Motion
    t_pose: Motion | None  # the source's first sample, if it was cut off as a T-pose
    seam: Seam | None  # if it is a loop
    sensitivities: Array  # (C,), how far a unit of each channel moves what one sees
    edits: Edits | None = None  # the user's edits, once they are applied
    raw: Motion | None = None  # the motion before the options altered it, if they did
    repairs: tuple[Repair, ...] = ()
    is_noisy: bool = False  # before any cleaning
    contacts: tuple[Contact, ...] | None = None  # if they are known already
    course: CycleSpan | None = None  # the stretch that was looped, or had its travel taken out
    held: tuple[Contact, ...] = ()  # by Hold Contacts


def prepare(
    source: Motion, options: Options, evaluator: Evaluator | None = None
) -> Steps[Prepared]:
    source = replace(source, spline_keys=None if options.alters else _baked_keys(source))
    motion, t_pose = (yield from unwrapping(source)), None
    if options.frame_start is None and starts_with_t_pose(motion):
        second = np.flatnonzero(motion.is_sample)[1]
        motion, t_pose = motion.during(slice(second, None)), motion.during(np.array([0]))
    sensitivity = sensitivities(motion)
    yield "Learning the motion"
    motion = _without_rounding_noise(motion, sensitivity)
    seam = seam_of(motion, sensitivity)
    yield "Learning the motion"
    raw = motion if options.alters else None
    repairs: list[Repair] = []
    noisy = is_noisy(motion.samples, sensitivity)
    if options.denoise:
        motion, seam, repairs = yield from denoised(motion, seam, sensitivity, noisy, options)
    contacts, course, play = None, None, player(evaluator, motion)
    # A range must still meet the frames around it, so its drift stays.
    if options.lock_feet and (options.stands_alone or not adjoins_other_keys(motion)):
        motion = yield from without_drift(motion, play)
        seam = seam and seam_of(motion, sensitivity)
    if raw and options.stands_alone:
        clip = yield from game_clip(motion, raw, sensitivity, play, options)
        motion, raw, seam, contacts, course = clip
        t_pose, sensitivity, repairs = None, sensitivities(motion), _within(motion, repairs)
    elif options.lock_feet:
        motion, contacts = yield from lock_feet(motion, seam, play, options.contacts)
    if options.stands_alone or options.lock_feet:
        motion = _without_rounding_noise(motion, sensitivity)
    return Prepared(
        motion,
        t_pose,
        seam,
        sensitivity,
        raw=raw,
        repairs=tuple(repairs),
        is_noisy=noisy,
        contacts=contacts,
        course=course,
    )


def _baked_keys(source: Motion) -> Array | None:
    """The keys of the spline that the source was baked from, if there is one.

    A sign flip or a wrapped angle looks like a key, so the search is repeated without those.
    """
    if (keys := spline_keys(source)) is None:
        return None
    continuous = unwrapped(replace(source, spline_keys=keys)).values
    has_jump = np.abs(np.diff(source.values - continuous)).max(1) > JUMP
    if not has_jump.any():
        return keys
    # Unwrapping rounds the values again, which would blur the faint keys of the other properties.
    jumps = np.isin(source.properties, source.properties[has_jump])
    return spline_keys(replace(source, values=np.where(jumps[:, None], continuous, source.values)))


def with_edits(
    prepared: Prepared, edits: Edits, options: Options, evaluator: Evaluator | None = None
) -> Prepared:
    """Applies the user's edits to a whole clip. They come last, as they were made on a result."""
    start, end, t_pose = options.frame_start, options.frame_end, prepared.t_pose
    if prepared.course and edits.times.is_warp:
        start, end = edits.times.to_result(prepared.motion.times[[0, -1]]).tolist()
    elif prepared.course:
        start, end = edits.span
    if t_pose:
        t_pose = replace(t_pose, times=edits.times.to_result(t_pose.times))
        is_first = abs(t_pose.times[0] - edits.span[0]) < SAME_FRAME
        t_pose = t_pose if is_first else None  # it was trimmed off, or moved into the clip
    if t_pose:
        start = float(edits.times.to_result(prepared.motion.times[0]))
        t_pose = with_user_curves(changed(t_pose, edits), edits)

    def edited(motion: Motion) -> Motion:
        if motion.spline_keys is not None:
            motion = unwrapped(replace(motion, spline_keys=None))
        motion = retimed(motion, edits, start, end)
        return with_user_curves(changed(motion, edits), edits)

    motion, raw, seam = edited(prepared.motion), prepared.raw and edited(prepared.raw), None
    play = player(evaluator, motion)
    motion, held = renew_holds(motion, raw, edits, play, options.loop)
    if options.loop:
        closed, seam = _closed_again(motion, prepared)
        # Closing bends the curves beside the seam, which moves the feet that are held there.
        motion = blend_seam(restored(closed, motion, held, play, True), seam, match_speeds=False)
    sensitivity = sensitivities(motion)
    motion = _without_rounding_noise(motion, sensitivity)
    repairs = (
        repair.retimed(lambda f: float(edits.times.to_result(f))) for repair in prepared.repairs
    )
    return replace(
        prepared,
        motion=motion,
        t_pose=t_pose,
        seam=seam or seam_of(motion, sensitivity),
        sensitivities=sensitivity,
        edits=edits,
        contacts=prepared.contacts
        and on_samples(prepared.contacts, motion.samples.times, edits.times, edits.joint_times),
        raw=raw,
        held=held,
        repairs=tuple(_within(motion, repairs)),
    )


def _closed_again(motion: Motion, unedited: Prepared) -> tuple[Motion, Seam]:
    """Closes a loop after edits. The end that changed more wins, and the stride may change."""
    assert unedited.seam is not None
    ends, seam = motion.values[:, [0, -1]], unedited.seam
    rows = {channel_id: row for row, channel_id in enumerate(unedited.motion.ids)}
    # A curve that the user added has no unedited row. It is not free, so any row will do.
    unedited_rows = np.array([rows.get(channel_id, 0) for channel_id in motion.ids])
    shifts = ends - unedited.motion.values[unedited_rows][:, [0, -1]]
    changes = np.abs(shifts)
    signs, offsets = windings(motion)
    travels = (seam.offsets[unedited_rows] != 0) & ~motion.is_rotation & motion.free
    phases = centres = None
    if seam.phases is not None and seam.centres is not None and unedited.course:
        # The root keeps its turn too. Retiming changes its pace, but not its circle.
        root = motion.rig.names.index(unedited.course.root)
        turning = (motion.joints == root) & motion.is_rotation
        phases = seam.phases[unedited_rows] * (motion.joints == root)
        centres = seam.centres[unedited_rows] + shifts.mean(1)
        signs[turning], travels[turning] = 1, True
    seam = Seam(signs, np.where(travels, ends[:, 1] - ends[:, 0], offsets), phases, centres)
    return blend_seam(motion, seam, 1.0 * (changes[:, 1] > changes[:, 0])), seam


def _within(motion: Motion, repairs: Iterable[Repair]) -> list[Repair]:
    first, last = motion.times[[0, -1]]
    return [repair for repair in repairs if repair.end >= first and repair.start <= last]


def _without_rounding_noise(motion: Motion, sensitivity: Array) -> Motion:
    """Makes constant the channels whose whole range is no more than rounding error."""
    # With constraints and drivers, a bone may move much more than its own children.
    upper_bound = sensitivity if motion.rig.predicted.all() else np.maximum(sensitivity, 1)
    still = motion.free & (np.ptp(motion.values, axis=1) * upper_bound <= ROUNDING)
    return replace(motion, values=np.where(still[:, None], motion.values[:, :1], motion.values))
