"""Where Hold Contacts wants a foot: on the source's path in a contact, and blended in between."""

import numpy as np

from ...body.chains import Chain
from ...body.ik import EffectorTarget, end_of
from ...math.rotations import TINY, conjugate, exp, log, multiply
from ...model.motion import Motion
from ...steps import Array
from ..spread import smoothstep
from .gaps import gaps_between

EASE = 0.2  # seconds: the foot returns to the source's path this long before and after a contact


def span_mask(spans: Array, length: int) -> Array:
    """(length,): whether each row is in one of the (n, 2) half-open spans."""
    inside = np.zeros(length, bool)
    for first, stop in spans:
        inside[first:stop] = True
    return inside


def hold_target(
    chain: Chain,
    motion: Motion,
    world: Array,
    wanted: Array,
    spans: Array,
    moved: Array,
    loops: bool,
    again: bool,
) -> tuple[EffectorTarget, Array]:
    """The limb's target, and a (T,) mask of the rows on which it differs from the edited path.

    `world` has the edited transforms, `wanted` the source's, and `moved` says which `spans` to
    restore. Between contacts the limb keeps its edited path, with an offset that meets the contacts
    at both ends. With `again`, it eases by the nearest contact's offset, not onto the source's
    path.
    """
    place, orientation = end_of(chain, motion.rig, world)
    source_place, source_orientation = end_of(chain, motion.rig, wanted)
    errors = np.concatenate(
        [source_place - place, log(multiply(source_orientation, conjugate(orientation)))]
    )
    length = len(motion.times)
    gaps = gaps_between(span_mask(spans, length), motion.times / motion.fps, loops)
    is_held = span_mask(spans[moved], length)[gaps.edges]
    blended = (is_held * gaps.cross_fade() * errors[:, gaps.edges]).sum(1)
    ease = np.clip(gaps.away.sum(0) / 2, TINY, EASE)
    weights = (is_held * smoothstep(1 - gaps.away / ease)).max(0)
    if again:
        errors = errors[:, np.where(gaps.away[0] < gaps.away[1], *gaps.edges)]
    offsets = weights * errors + (1 - weights) * blended
    target = EffectorTarget(
        chain, place + offsets[:3], multiply(exp(offsets[3:]), orientation), weights
    )
    return target, offsets.any(0) | (weights > 0)
