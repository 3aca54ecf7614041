"""Which channels share their key frames, and what the promise asks of those in small parts."""

import numpy as np

from ..body.anatomy import Anatomy
from ..body.response import Response
from ..model.motion import Motion
from ..model.promise import DETAIL_SHARE, FINEST_DISTANCE, FINEST_TURN
from ..model.rig import LOCATION, NUMBER
from ..model.sensitivity import radians_per_unit
from ..steps import Array

STRAIGHT = 2e-6  # of the largest value: what single precision makes of a line
CROWDED = 0.5  # of the frames: where a spline seems to have keys on more, they say nothing
IN_RUNS = 0.4  # of those keys: a run on every frame only marks a stretch that is no spline
QUIET = 2e-4  # in rig sizes: properties that move less share one part, which seldom needs a key


def stepped_channels(motion: Motion) -> Array:
    """(C,): those that only ever change by a step. They keep their keys, and need no fit."""
    selected = np.zeros(len(motion.values), bool)
    for channel, spans in motion.holds.items():
        changes = np.flatnonzero(np.diff(motion.values[channel])) + 1
        selected[channel] = np.isin(changes, motion.rows(spans[:, 1])).all()
    return selected & motion.free


def steady_channels(motion: Motion) -> Array:
    """(C,): the still ones, and locations that go straight on at one speed, as a loop's root does.

    They need no fit, which would only bend them to make up for other channels.
    """
    selected = np.ptp(motion.values, axis=1) == 0
    rows = np.flatnonzero(~selected & (motion.components < LOCATION.stop))
    if not len(rows) or selected.sum() + len(rows) == len(selected):
        return selected
    values, shares = motion.values[rows], (motion.times - motion.times[0]) / np.ptp(motion.times)
    bends = np.abs(values - values[:, :1] - np.outer(values[:, -1] - values[:, 0], shares)).max(1)
    bent = rows[bends > STRAIGHT * np.abs(values).max()]
    selected[rows] = ~np.isin(motion.properties[rows], motion.properties[bent])
    return selected


def channels_of(joints: Array | list[int], motion: Motion, response: Response) -> Array:
    """(C,): the channels that move something of these joints, and nothing else that is seen."""
    within = motion.rig.subtree[joints].any(0)
    inside, outside = (response.moves[side & motion.rig.seen].any(0) for side in (within, ~within))
    return np.asarray(inside & ~outside)


def detail_limits(motion: Motion, body: Anatomy, response: Response, sensitivities: Array) -> Array:
    """(C,): how far each channel of a small part may stray at 1 %; infinite for the others."""
    small = np.zeros(len(motion.values), bool)
    for joints in body.small_parts:
        small |= channels_of(joints, motion, response)
    turn = FINEST_TURN / radians_per_unit(motion.rig.modes)[motion.joints]
    finest = np.where(motion.is_rotation, turn, FINEST_DISTANCE / np.maximum(sensitivities, 1e-9))
    limits = np.maximum(DETAIL_SHARE * np.ptp(motion.values, axis=1), finest)
    return np.where(small & (motion.components != NUMBER), limits, np.inf)


def divided(
    motion: Motion,
    moving: Array,
    body: Anatomy,
    response: Response,
    weights: Array,
    breakdowns: str,
) -> Array:
    """(moving,): each channel's part. Unless that is by limb, the whole body is part 0."""
    rig, properties, groups = motion.rig, motion.properties, []
    if breakdowns != "NONE":
        groups += [channels_of(joints, motion, response) for joints in body.small_parts]
        if rig.measured.any() and not rig.cameras:
            groups.append((motion.components == NUMBER) & ~response.moves.any(0))
    if breakdowns == "LIMBS":
        # Objects and the controls that are moved about are each keyed on their own.
        is_placed = np.isin(
            np.arange(len(rig)), motion.joints[moving[motion.components[moving] < LOCATION.stop]]
        )
        is_control = ~rig.measured & (is_placed | (not rig.measured.any()))
        groups += [motion.joints == joint for joint in np.flatnonzero(is_control)]
        for limb in body.limbs if len(body.limbs) > 1 else ():
            groups += [
                channels_of(joints, motion, response) for joints in ([limb.end], limb.joints)
            ]
        groups += [response.moves[body.hips]] if len(body.limbs) > 1 else []
    parts = np.zeros(len(properties), int)
    for number, wanted in enumerate(groups, 1):
        # A rotation or a location stays whole, so that it can be posed and keyed as one.
        parts[(parts == 0) & ~np.isin(properties, properties[moving][~wanted[moving]])] = number
    if breakdowns == "LIMBS":
        is_lively = np.ptp(motion.values, axis=1) * weights > QUIET
        parts[~np.isin(properties, properties[is_lively])] = len(groups) + 1
        return np.unique(parts[moving], return_inverse=True)[1]
    return np.unique(np.append(0, parts[moving]), return_inverse=True)[1][1:]


def found_keys(motion: Motion, channels: Array) -> Array:
    """(channels, T): the keys of the spline that each was baked from. A capture has none."""
    if motion.spline_keys is None:
        return np.zeros((len(channels), len(motion.times)), bool)
    keys = motion.spline_keys[channels]
    on_samples, counts = keys[:, motion.is_sample], keys.sum(1)
    in_runs = (on_samples[:, :-2] & on_samples[:, 1:-1] & on_samples[:, 2:]).sum(1)
    is_clear = (counts <= CROWDED * motion.is_sample.sum()) & (in_runs <= IN_RUNS * counts)
    return np.asarray(keys & is_clear[:, None])


def divided_by_keys(motion: Motion, moving: Array, parts: Array) -> Array:
    """(moving,): the parts, where channels of a baked spline go with those that have their keys."""
    keys = found_keys(motion, moving)
    if not keys.any():
        return parts
    traits = np.column_stack([np.where(keys.any(1), -1, parts), np.packbits(keys, 1)])
    return np.unique(traits, axis=0, return_inverse=True)[1].ravel()


def swinging_parts(
    motion: Motion, moving: Array, body: Anatomy, response: Response, weights: Array, parts: Array
) -> dict[int, int]:
    """By the end of each limb: the part of the channel that swings it furthest."""
    swings, leading = (np.ptp(motion.values, axis=1) * weights)[moving], {}
    for limb in body.limbs:
        if (in_limb := swings * channels_of(limb.joints, motion, response)[moving]).any():
            leading[limb.end] = int(parts[in_limb.argmax()])
    return leading
