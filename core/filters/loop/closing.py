"""Closes one cycle of a capture, so that it ends with the pose and speed that it starts with.

A curved path is straightened first. Each channel's gap is then spread linearly over the cycle, and
a cubic at each end matches the speeds. A motion goes in, and a closed motion and its seam come out.
"""

from dataclasses import replace

import numpy as np

from ...body.floor import cycle_rise
from ...body.posing import rotation_of, set_rotation
from ...body.travel import NOWHERE, Travel, is_body
from ...errors import KeyposeError
from ...math.rotations import conjugate, exp, log, multiply, norm
from ...model.evaluator import Player, kinematic_playback
from ...model.kinematics import HEAD
from ...model.motion import Motion
from ...model.seam import CLOSED, Seam, continued, sealed, windings
from ...steps import Array, Steps
from ..carry import GroundMove, move_body, shift_joints

EASING = 0.15  # of the cycle: the gap in speed is made up over this much on each side of the seam


def straightening(motion: Motion, world: Array, travel: Travel) -> GroundMove:
    """Treats the path as a circular arc, and moves the body from that arc onto its chord."""
    shares = _phases(motion)
    places, _ = travel.places(world, travel.hips)
    headings = travel.headings(motion, world, travel.hips) * is_body(motion)
    stride, turn = places[-1] - places[0], np.angle(np.exp(1j * (headings[-1] - headings[0])))
    along = np.exp(0.5j * turn * (shares - 1)) * shares
    along *= np.sinc(turn * shares / (2 * np.pi)) / np.sinc(turn / (2 * np.pi))
    arc, chord = places[0] + stride * along, places[0] + stride * shares
    return GroundMove(arc, chord, turn * (0.5 - shares), 0 * shares)


def close_cycle(
    motion: Motion, world: Array, travel: Travel, play: Player
) -> Steps[tuple[Motion, Seam]]:
    """Closes the whole motion into a cycle that travels in a straight line."""
    places, _ = travel.places(world, travel.hips)
    stride = places[-1] - places[0]
    rise = cycle_rise(motion.rig, world, travel.hips, travel.axes[2])
    move = straightening(motion, world, travel)
    motion, world = yield from move_body(motion, world, travel, play, move, None)

    stride *= abs(stride) > NOWHERE
    lap_shift = travel.axes.T @ np.array([[stride.real], [stride.imag], [rise]])
    # Find how much each channel changes when the body moves on by one lap.
    movers = _travelling(motion, world, travel, lap_shift[:, 0])
    motion = motion.freed(movers, moving=bool(lap_shift.any()), turning=False)
    start, shifts = motion.during(np.zeros(1, int)), np.tile(lap_shift, (len(movers), 1, 1))
    shift_joints(start, world[..., :1], movers, shifts, play)
    offsets = (start.values - motion.values[:, :1])[:, 0]
    offsets[np.abs(offsets) < 1e-5 * np.abs(offsets).max()] = 0  # rounding errors of a rotated rig
    motion = _with_rotations_closed(motion)
    signs, turned = windings(motion)
    seam = Seam(signs, turned + offsets)
    return blend_seam(motion, seam), seam


def _travelling(motion: Motion, world: Array, travel: Travel, lap_shift: Array) -> Array:
    """The movers that advance with each lap: all bones, and the objects that travel with them."""
    if not is_body(motion):  # its parent may be what travels
        world = kinematic_playback(motion)
    travelled = world[travel.movers, HEAD, :, -1] - world[travel.movers, HEAD, :, 0]
    keeps_up = norm(travelled - lap_shift, 1) < norm(travelled, 1)
    is_bone = is_body(motion) & ~motion.rig.is_external[travel.movers]
    return np.asarray(travel.movers[keeps_up | is_bone])


def blend_seam(
    motion: Motion, seam: Seam, share: Array | float = 0.5, match_speeds: bool = True
) -> Motion:
    """Spreads each channel's gap over the cycle. The first frame moves by `share` of it."""
    values, shares = motion.values.astype(float), _phases(motion)
    gaps = values[:, 0] * seam.signs + seam.offsets - values[:, -1]
    change = np.outer(gaps * (1 - share), shares) + np.outer(gaps * share * seam.signs, shares - 1)
    if match_speeds:
        change += _speed_blend(replace(motion, values=values + change), seam)
    change[list(motion.holds)] = 0  # a stepped channel may jump at the seam
    change[list(seam.circling)] = 0
    values = (values + change * motion.free[:, None]).astype(np.float32)
    return sealed(replace(motion, values=values), seam)


def _with_rotations_closed(motion: Motion) -> Motion:
    """Spreads each joint's gap in rotation along the shortest arc, half to each end."""
    turned, shares = replace(motion, values=motion.values.copy()), _phases(motion)
    turning = motion.free & motion.is_rotation & (np.ptp(motion.values, axis=1) > 0)
    for joint in np.unique(motion.joints[turning]).tolist():
        turns = rotation_of(motion, joint)
        gap = log(multiply(conjugate(turns[:, -1:]), turns[:, :1]))
        set_rotation(turned, joint, multiply(turns, exp(gap * (shares - 0.5))))
    return turned


def check_can_close(motion: Motion, sensitivities: Array) -> None:
    """Raises an error if a channel that cannot be changed has a gap at the seam."""
    gaps = np.abs(motion.values[:, -1] - motion.values[:, 0]) * sensitivities
    gaps[list(motion.numbers)] = gaps[np.isin(motion.joints, motion.rig.props)] = 0
    for joint in motion.joints[~motion.free & (gaps > CLOSED)]:
        name = motion.rig.names[joint]
        raise KeyposeError(
            '"{}" has a curve that is locked or has a modifier: it cannot loop', name
        )


def _phases(motion: Motion) -> Array:
    """(T,): from 0 on the first frame to 1 on the last."""
    return np.asarray((motion.times - motion.times[0]) / np.ptp(motion.times))


def _speed_blend(motion: Motion, seam: Seam) -> Array:
    """(C, T): a cubic at each end that gives the seam the mean acceleration of its neighbours."""
    near = continued(motion.samples, seam, 2)
    times = (near.times[:5] - motion.times[0]) / np.ptp(motion.times)
    width = max(EASING, 3 * times[3])

    def kink(values: Array) -> Array:
        bends = np.diff(np.diff(values) / np.diff(times))
        return np.asarray(bends[..., 1] - (bends[..., 0] + bends[..., 2]) / 2)

    def bump(away: Array) -> Array:
        return np.asarray(away * (1 - away / width).clip(0) ** 2)

    sizes, shares = -kink(near.values[:, :5]) / kink(bump(np.abs(times))), _phases(motion)
    return np.outer(sizes, bump(shares)) + np.outer(sizes * seam.signs, bump(1 - shares))
