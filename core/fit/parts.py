"""Which channels share their key frames, and what the promise asks of those in small parts."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..body.anatomy import Anatomy
from ..body.response import Response
from ..model.motion import Motion
from ..model.promise import DETAIL_SHARE, FINEST_DISTANCE, FINEST_TURN
from ..model.rig import LOCATION, NUMBER
from ..model.sensitivity import radians_per_unit
from ..steps import Array

STRAIGHT = 2e-6  # of the largest value: what single precision makes of a line


@dataclass(frozen=True)
class Division:
    """The moving channels, in the order in which they are fitted."""

    large: list[Array]  # the body; or by limb the hips and legs, the spine, and each other part
    legs_and_hips: list[Array]  # they make up for each other, so they part only after their fit
    small: list[Array]  # beside a whole body, these only add to its keys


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


def channels_of(joints: Array, motion: Motion, response: Response) -> Array:
    """(C,): the channels that move something of these joints, and nothing else that is seen."""
    within = motion.rig.subtree[joints].any(0)
    inside, outside = (response.moves[some & motion.rig.seen].any(0) for some in (within, ~within))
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
    motion: Motion, moving: Array, body: Anatomy, response: Response, breakdowns: str
) -> Division:
    left = np.isin(np.arange(len(motion.values)), moving)

    def taken(wanted: Array) -> Array:
        # A rotation or a location stays whole, so that it can be posed and keyed as one.
        properties = motion.properties
        channels = np.flatnonzero(left & ~np.isin(properties, properties[left & ~wanted]))
        left[channels] = False
        return channels

    small = []
    if breakdowns != "NONE":
        small = [taken(channels_of(joints, motion, response)) for joints in body.small_parts]
        if motion.rig.measured.any() and not motion.rig.cameras:
            small.append(taken((motion.components == NUMBER) & ~response.moves.any(0)))
    if breakdowns != "LIMBS" or len(body.limbs) < 2:
        return Division([np.flatnonzero(left)], [], [*filter(len, small)])

    limbs = [taken(channels_of(limb.joints, motion, response)) for limb in body.limbs]
    if not motion.rig.predicted.all():
        return Division([np.flatnonzero(left), *filter(len, [*limbs, *small])], [], [])
    inside = motion.rig.subtree > 0
    hips = taken(inside[motion.joints, body.hips])
    spine = taken(left)
    is_leg = [not inside[motion.joints[spine], limb.end].any() for limb in body.limbs]
    base = [*filter(len, [hips, *compress(limbs, is_leg)])]
    upper = [spine, *(limb for limb, leg in zip(limbs, is_leg, strict=True) if not leg)]
    together = np.sort(np.concatenate([moving[:0], *base]))
    large = [together, *filter(len, [*upper, *small])]
    return Division(large, base[::-1] if len(base) > 1 else [], [])
