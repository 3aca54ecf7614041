"""Where Hold Contacts wants a foot: on the source's path in a contact, and blended in between."""

import numpy as np

from ...body.chains import Chain
from ...body.ik import EffectorTarget, end_of
from ...math.rotations import conjugate, exp, log, multiply
from ...model.motion import Motion
from ...steps import Array
from ..spread import smoothstep
from .limbs import STEP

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
    gaps = np.concatenate(
        [source_place - place, log(multiply(source_orientation, conjugate(orientation)))]
    )
    seconds, rows = motion.times / motion.fps, np.arange(len(motion.times))

    # For each row, the last planted row up to it and the first from it on.
    planted = span_mask(spans, len(rows))
    before = np.maximum.accumulate(np.where(planted, rows, -1))
    after = np.minimum.accumulate(np.where(planted, rows, len(rows))[::-1])[::-1]
    since = seconds - np.append(seconds, -1e9)[before]
    until = np.append(seconds, 1e9)[after] - seconds
    first, last = spans[0, 0], spans[-1, 1] - 1
    if loops:  # a step goes on round the seam
        before[:first], since[:first] = last, seconds[:first] - seconds[last] + np.ptp(seconds)
        later = slice(last + 1, None)
        after[later], until[later] = first, seconds[first] - seconds[later] + np.ptp(seconds)
    held = np.append(span_mask(spans[moved], len(rows)), False)
    length = (since + until).clip(1e-9)

    ease = np.minimum(EASE, length / 2)
    weights = np.maximum(
        held[before] * smoothstep(1 - since / ease), held[after] * smoothstep(1 - until / ease)
    )
    shares = smoothstep(since / length)
    blended = held[before] * (1 - shares) * gaps[:, before]
    blended += held[after] * shares * gaps.take(after, 1, mode="clip")
    blended *= length <= STEP
    # A step that the clip's start or end cuts short has only one contact to go by.
    if not loops and held[first] and seconds[first] - seconds[0] <= STEP:
        blended[:, :first] = gaps[:, first, None]
    if not loops and held[last] and seconds[-1] - seconds[last] <= STEP:
        blended[:, last:] = gaps[:, last, None]
    if again:
        gaps = gaps.take(np.where(since < until, before, after), 1, mode="clip")
    offsets = weights * gaps + (1 - weights) * blended
    target = EffectorTarget(
        chain, place + offsets[:3], multiply(exp(offsets[3:]), orientation), weights
    )
    return target, offsets.any(0) | (weights > 0)
