"""The root's trajectory: where a body is over the ground, without its sway.

For a loop it is a straight line. Otherwise it is the hips' path and heading, smoothed by diffusion
between fixed ends, which cannot overshoot. Lengths are in rig sizes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..body.body import Body, body_of
from ..body.floor import climbs, floor_heights
from ..body.ground import IN_PLACE, legs
from ..body.travel import NOWHERE, Travel
from ..math.rotations import norm
from ..math.smoothing import whittaker
from ..model.kinematics import AXES, heads_and_tails
from ..model.motion import Motion
from ..model.report import Cycle
from ..model.rest import rest_world
from ..options import Options
from ..steps import Array

STRIDE = 1.0  # seconds, for a motion that has no cycle of its own
BLUR = 0.45  # the kernel's deviation as a share of a stride; it leaves a twentieth of the sway
PASSES = 6  # so many exponential kernels in a row are nearly a Gaussian
PINNED = 1e9  # the weight of an end
# The sway of a gait stays within these. What goes further is travel, and the root keeps up with it.
SWAY, SWAY_ANGLE = 0.05, np.radians(20)
WADDLE = 3  # the widest gaits sway this many times as far
TIGHTENINGS = 8  # the most rounds of reweighting
STRIDING = 0.25  # a body that goes this far in a stride is under way
CRABBING = np.radians(20)  # a heading this near to the direction of travel is snapped to it
QUARTER = np.pi / 2


@dataclass(frozen=True)
class Trajectory:
    """(T,): where the body is over the ground, without its sway."""

    places: Array
    headings: Array
    rises: Array


def smooth_trajectory(
    motion: Motion, world: Array, travel: Travel, body: Body, cycle: Cycle | None
) -> Trajectory:
    """`cycle` is the motion's best, if it has one. Its length says how slow the sway is."""
    places, heights = travel.places(world, travel.hips)
    headings, floor = travel.headings(motion, world, travel.hips), floor_heights(body)
    floor = np.interp(motion.times, body.samples.times, floor) * climbs(body, floor)
    # Smoothing needs even steps, which the motion's own times may not have.
    times = np.linspace(motion.times[0], motion.times[-1], len(body.samples.times))
    if len(times) < 3:
        return Trajectory(places, headings, floor - floor[0])
    paths = np.array([places.real, places.imag, headings, floor, heights])
    paths = np.array([np.interp(times, motion.times, path) for path in paths])
    stride, is_gait = STRIDE * motion.fps, False
    if cycle and not cycle.is_lone:
        is_gait = _is_under_way(places[slice(*motion.rows(np.array([cycle.start, cycle.end])))])
        stride = min(cycle.end - cycle.start, np.inf if is_gait else 2 * stride)
    rows, ends = stride / (times[1] - times[0]), paths[:4, [0, -1]]
    if cycle and stride == cycle.end - cycle.start:
        ends[:, 0] -= _first_sway(paths[:, : round(rows) + 1])
        ends[:, 1] -= _first_sway(paths[:, ::-1][:, : round(rows) + 1])
    trends = [
        _trend(paths[part], ends[part], BLUR * rows, leash, is_gait)
        for part, leash in ((slice(2), SWAY), (slice(2, 3), SWAY_ANGLE), (slice(3, 4), 2 * SWAY))
    ]
    x, y, headings, floor = (np.interp(motion.times, times, path) for path in np.vstack(trends))
    return Trajectory(x + 1j * y, headings, floor - floor[0])


def straight_trajectory(motion: Motion, world: Array, travel: Travel) -> Trajectory:
    """The trajectory of a cycle: a line at constant speed, so that the laps join."""
    places, heights = travel.places(world, travel.hips)
    shares = (motion.times - motion.times[0]) / np.ptp(motion.times)
    stride = places[-1] - places[0]
    heading = np.angle(np.exp(1j * travel.headings(motion, world, travel.hips)).mean())
    if abs(stride) > NOWHERE:
        # Travel along one of the rig's axes, so that a game character goes straight.
        aside = np.angle(stride / _level_axis(motion, travel)) - heading
        aside = (aside + QUARTER / 2) % QUARTER - QUARTER / 2
        heading += aside * (abs(aside) < CRABBING)
    line = stride * shares
    rises = (heights[-1] - heights[0]) * shares
    return Trajectory(line + (places - line).mean(), np.full(len(shares), heading), rises)


def goes_straight(motion: Motion, world: Array, travel: Travel, is_loop: bool) -> bool:
    """Whether a line suits a motion that ends as it began. A lap or a full turn needs its own path.

    Without Loop so does a lunge, or anything else that is no steady gait.
    """
    places, headings = (
        travel.places(world, travel.hips)[0],
        travel.headings(motion, world, travel.hips),
    )
    stray = np.abs(places - straight_trajectory(motion, world, travel).places).max()
    if is_loop:
        return bool(stray < IN_PLACE and abs(headings[-1] - headings[0]) < np.pi)
    return bool(stray < 2 * SWAY and np.ptp(headings) < 2 * SWAY_ANGLE)


def chosen_parts(
    trajectory: Trajectory, motion: Motion, world: Array, travel: Travel, options: Options
) -> Trajectory:
    """The trajectory with only the directions that the options give to the root."""
    if options.root_motion == "KEEP":  # the switches are hidden then
        return trajectory
    places, headings = trajectory.places, trajectory.headings
    if options.root_motion == "EXTRACT" and not options.root_turn:
        headings = np.full(len(headings), headings[0])
    if not (options.root_forward and options.root_sideways):
        sides = _side_axis(motion, world, travel) * np.exp(0.5j * (headings[1:] + headings[:-1]))
        steps = np.diff(places) / sides
        steps = steps.real * options.root_sideways + 1j * steps.imag * options.root_forward
        places = places[0] + np.append(0, np.cumsum(steps * sides))
    return Trajectory(places, headings, trajectory.rises * options.root_up)


def _level_axis(motion: Motion, travel: Travel) -> complex:
    """The direction over the ground of the rig's axis that is furthest from the vertical."""
    axes = rest_world(motion.rig)[0, AXES, :, 0]
    x, y, _ = travel.axes @ axes[np.abs(axes @ travel.axes[2] / norm(axes, 1)).argmin()]
    return complex(np.exp(1j * np.arctan2(y, x)))


def _side_axis(motion: Motion, world: Array, travel: Travel) -> complex:
    """The rig's level axis that runs from one leg to the other, when the heading is zero."""
    axis, ends = _level_axis(motion, travel), heads_and_tails(world, motion.rig.tails)
    limbs = legs(motion.rig, body_of(motion, ends).anatomy, ends)
    if len(limbs) < 2:
        return axis
    left, right = (travel.places(world, limb.joints[0])[0] for limb in limbs[:2])
    if np.abs(left - right).max() < NOWHERE / 2:  # both legs start in the middle of the pelvis
        left, right = (travel.places(world, limb.end)[0] for limb in limbs[:2])
    across = ((left - right) * np.exp(-1j * travel.headings(motion, world, travel.hips))).mean()
    return axis if abs((across / axis).real) >= abs((across / axis).imag) else 1j * axis


def _is_under_way(places: Array) -> bool:
    """Whether the body gets somewhere in one cycle, and does not just go to and fro."""
    return bool(abs(places[-1] - places[0]) > max(STRIDING, np.abs(np.diff(places)).sum() / 2))


def _first_sway(stride: Array) -> Array:
    """How much of the first x, y, heading and floor is a gait's sway. A body at rest has none.

    `stride` has those four and the hips' height, over one cycle.
    """
    x, y, headings, floor, heights = stride
    chord, sway = complex(x[-1] - x[0], y[-1] - y[0]), np.zeros(4)
    if _is_under_way(x + 1j * y) and np.ptp(headings) < QUARTER:
        # Sideways is measured from an arc, so that a bend does not count as sway.
        bend = (headings[-1] - headings[0]) * np.linspace(-0.5, 0.5, len(x) - 1)
        steps = np.diff(x + 1j * y) * np.exp(-1j * (np.angle(chord) + bend))
        aside = np.clip(_first_swing(np.append(0, np.cumsum(steps.imag))), -SWAY, SWAY)
        shift = 1j * aside * np.exp(1j * (np.angle(chord) + bend[0]))
        sway[:3] = shift.real, shift.imag, np.clip(_first_swing(headings), -SWAY_ANGLE, SWAY_ANGLE)
    if abs(floor[-1] - floor[0]) > SWAY:  # the floor rises in steps, and the hips steadily
        sway[3] = np.clip((floor - heights)[0] - (floor - heights).mean(), -SWAY, SWAY)
    return sway


def _first_swing(values: Array) -> float:
    """How far one period starts from its trend. Values that never turn back do not swing."""
    amplitude = (np.abs(np.diff(values)).sum() - abs(values[-1] - values[0])) / 4
    return float(np.clip((values[0] + values[-1]) / 2 - values.mean(), -amplitude, amplitude))


def _trend(paths: Array, ends: Array, blur: float, leash: float, is_gait: bool) -> Array:
    """(n, T) paths, blurred by so many rows between the (n, 2) ends, and less where they stray.

    A first-order Whittaker smoother takes weighted means, so a path that only advances still does.
    """
    weights, reach = np.ones(paths.shape[1]), max(round(blur), 1)
    for tightening in range(TIGHTENINGS):
        trend, pinned = paths.copy(), np.concatenate([[PINNED], weights[1:-1], [PINNED]])
        trend[:, [0, -1]] = ends
        for _ in range(PASSES):
            trend = whittaker(trend, pinned, 0, blur**2 / (2 * PASSES))
        if is_gait and not tightening:  # a crawl or a waddle sways further, on every stride
            sway = paths - trend
            sway -= gaussian_filter1d(sway, reach)  # cutting the corner of a bend is no sway
            leash = float(np.clip(2 * np.median(norm(sway)), leash, WADDLE * leash))
        strays = np.maximum(norm(trend - paths) / leash, 1)
        if strays.max() == 1:
            break
        weights *= gaussian_filter1d(maximum_filter1d(strays, 2 * reach + 1), reach / 2) ** 2
    return trend
