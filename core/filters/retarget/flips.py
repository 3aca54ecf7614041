"""Undoes the half turns that a capture's solver gives a leg or a foot about its own length.

The markers of a foot, or of a straight leg, lie nearly in a line, so a solver can turn it over. No
body does that. Left in, a flip makes knees pop, and spoils the estimate of the sole.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...body.humanoid import Limb
from ...math.peaks import runs
from ...math.rotations import TURN, conjugate, exp, multiply, norm, rotated, slerp, unit
from ...model.kinematics import HEAD, placed
from ...steps import Array
from .figure import Figure
from .frames import X, Y, Z, aimed, dot, frame, mean_rotation
from .segments import Frames, leg_frames, pelvis_frame
from .soles import toe_of

SPIN = np.radians(2000)  # a second: no thigh twists so fast
TURNED_OUT = np.radians(70)  # a thigh that a spin leaves twisted further is still flipped,
LONGEST_FLIP = 0.6  # unless it stays so for more seconds than this
IMPOSSIBLE = np.radians(120)  # a roll that no ankle or toe can make
POSSIBLE = np.radians(80)  # how far a foot can point from its neutral direction
LEG_MARGIN, FOOT_MARGIN = 0.04, 0.12  # seconds around a flip that are not to be trusted either


def without_flips(capture: Figure, rate: float, start: int) -> Figure:
    """A sample before `start` is a calibration pose, from which the take may jump."""
    pelvis = pelvis_frame(capture)
    frames, resting = leg_frames(capture), leg_frames(capture.at_rest)
    for leg in capture.roles.legs:
        is_flipped = _flipped_samples(pelvis, frames[leg.upper], rate, start)
        if is_flipped.any():
            capture = _swivelled(capture, leg, pelvis, frames, is_flipped)
            frames = leg_frames(capture)
        shin, toe = multiply(frames[leg.lower], conjugate(resting[leg.lower])), toe_of(leg)
        capture = _unrolled(capture, leg.end, _long_axis(capture, leg.end, toe), shin, rate)
        if toe is not None:
            axis = _long_axis(capture, toe, None)
            capture = _unrolled(capture, toe, axis, capture.turns[leg.end], rate)
    return capture


def _flipped_samples(pelvis: Array, thigh: Array, rate: float, start: int) -> Array:
    """(T,): where a thigh spins, and where that leaves it twisted against the pelvis."""
    spins = abs(_twist(multiply(conjugate(thigh[:, :-1]), thigh[:, 1:]), Y)) * rate > SPIN
    spins[:start] = False
    is_flipped = np.append(spins, False) | np.insert(spins, 0, False)
    hanging = multiply(pelvis, frame(-Y, X))
    is_twisted = abs(_twist(multiply(conjugate(hanging), thigh), Y)) > TURNED_OUT
    for first, stop in runs(is_twisted):
        is_flipped[first:stop] |= is_flipped[first:stop].any() & (
            stop - first < LONGEST_FLIP * rate
        )
    is_flipped = _widened(is_flipped, LEG_MARGIN * rate)
    is_flipped[:start] = False
    return is_flipped


def _swivelled(
    figure: Figure, leg: Limb, pelvis: Array, frames: Frames, is_flipped: Array
) -> Figure:
    """Where the leg is flipped, its plane and its foot are interpolated. The ankle stays."""
    thigh, shin = figure.links(leg)
    chord = unit(thigh + shin)
    plane = aimed(_bridged(aimed(frames[leg.upper], chord), pelvis, is_flipped), chord)
    along = chord * dot(thigh, chord)
    bent_thigh = along - norm(thigh - along) * rotated(plane, Z)
    repaired = figure
    for joint, link in (leg.upper, bent_thigh), (leg.lower, thigh + shin - bent_thigh):
        change = multiply(frame(link, rotated(plane, X)), conjugate(frames[joint]))
        turns = np.where(is_flipped, multiply(change, figure.turns[joint]), figure.turns[joint])
        repaired = _turned(repaired, joint, turns)
    foot = _bridged(figure.turns[leg.end], repaired.turns[leg.lower], is_flipped)
    return _turned(repaired, leg.end, foot)


def _long_axis(figure: Figure, joint: int, following: int | None) -> Array:
    """(3, 1): at rest, towards the following joint, or else towards the bone's tail."""
    if following is not None and figure.has_length(link := figure.at_rest.link(joint, following)):
        return unit(link)
    tail = placed(figure.rest[[joint]], figure.rig.tails[[joint]])[0]
    return unit(tail - figure.rest[joint, HEAD])


def _unrolled(figure: Figure, joint: int, axis: Array, carrier: Array, rate: float) -> Figure:
    """Without impossible rolls about `axis`, against the (4, T) turns of what carries the joint."""
    if not figure.has_natural_rest:
        neutral = mean_rotation(multiply(conjugate(carrier), figure.turns[joint]))
        carrier = multiply(carrier, neutral)
    local = multiply(conjugate(carrier), figure.turns[joint])
    rolls = _twist(local, axis)
    is_rolled = abs(rolls) > IMPOSSIBLE
    # A foot that points backwards shows a fault of the leg instead.
    is_rolled &= dot(rotated(local, axis), axis) > np.cos(POSSIBLE)
    if not is_rolled.any():
        return figure

    for first, stop in runs(is_rolled):
        back = exp(-axis * np.median(rolls[first:stop] % TURN) / 2)
        local[:, first:stop] = multiply(local[:, first:stop], back)
    is_rolling = _widened(np.diff(is_rolled, prepend=is_rolled[0]), FOOT_MARGIN * rate)
    return _turned(figure, joint, _bridged(multiply(carrier, local), carrier, is_rolling))


def _twist(turns: Array, axis: Array) -> Array:
    """(T,): the angle about an axis, within half a turn either way."""
    return np.asarray((2 * np.arctan2(dot(turns[1:], axis), turns[0]) + np.pi) % TURN - np.pi)


def _widened(is_marked: Array, samples: float) -> Array:
    return np.asarray(maximum_filter1d(is_marked, 2 * round(samples) + 1))


def _bridged(turns: Array, carrier: Array, is_gap: Array) -> Array:
    """The turns, with each gap interpolated from the samples beside it as `carrier` sees them."""
    local, rows = multiply(conjugate(carrier), turns), np.arange(len(is_gap))
    trusted = rows[~is_gap]
    if not len(trusted):
        return turns
    places = np.interp(rows, trusted, np.arange(len(trusted)))
    before, after = trusted[places.astype(int)], trusted[np.ceil(places).astype(int)]
    return multiply(carrier, slerp(local[:, before], local[:, after], places % 1))


def _turned(figure: Figure, joint: int, wanted: Array) -> Figure:
    """With these (4, T) turns for a joint, which takes those below it along."""
    change = multiply(wanted, conjugate(figure.turns[joint]))
    heads, turns = figure.heads.copy(), figure.turns.copy()
    below, change = np.flatnonzero(figure.rig.subtree[joint]), change[:, None]
    links = (heads[below] - heads[joint]).swapaxes(0, 1)
    heads[below] = figure.heads[joint] + rotated(change, links).swapaxes(0, 1)
    turns[below] = multiply(change, turns[below].swapaxes(0, 1)).swapaxes(0, 1)
    return replace(figure, heads=heads, turns=turns)
