"""A loop that keeps its turn: its root goes round a circle, and the body repeats above the root."""

from dataclasses import replace

import numpy as np

from ...body.travel import Travel
from ...errors import KeyposeError
from ...model.evaluator import Player
from ...model.kinematics import HEAD
from ...model.motion import Motion
from ...model.rig import LOCATION, ROTATION
from ...model.seam import Seam, sinusoid, sinusoid_basis, windings
from ...options import Options
from ...steps import Array, Steps
from ..carry import LEFT_BEHIND, GroundMove, move_body
from ..root_motion import with_root_motion
from ..trajectory import SWAY, Trajectory, chosen_parts, straight_trajectory

STRAIGHT = np.radians(1)  # a cycle that turns less goes straight on


def around_bend(
    motion: Motion, travel: Travel, play: Player, straightening: GroundMove, options: Options
) -> Steps[tuple[Motion, Trajectory]]:
    """Puts a closed cycle back on the arc that it was taken from, and gives the root that arc."""
    world = play(motion)
    line = straight_trajectory(motion, world, travel)
    bend = GroundMove(straightening.end, straightening.start, -straightening.turn, 0 * line.rises)
    places, _ = travel.places(world, travel.hips)
    chord = places[0] + bend.start - bend.start[0]
    chord += (places - chord).mean()
    arc = replace(
        line,
        places=bend.end + (chord - bend.start) * np.exp(1j * bend.turn),
        headings=line.headings.mean() + bend.turn,
    )
    motion, world = yield from move_body(motion, world, travel, play, bend, None)
    arc = _chosen_arc(arc, motion, world, travel, options)
    return (yield from on_root(motion, world, travel, play, arc)), arc


def _chosen_arc(
    arc: Trajectory, motion: Motion, world: Array, travel: Travel, options: Options
) -> Trajectory:
    """The arc under the root's switches. Hips can repeat a rise, but no part of a circle."""
    chosen = chosen_parts(arc, motion, world, travel, options)
    if np.abs(chosen.places - arc.places).max() > SWAY or not np.ptp(chosen.headings):
        raise KeyposeError(
            "The root cannot go round this bend: switch on Forward, Sideways and Turning, "
            "or switch off Keep Turn"
        )
    return replace(arc, rises=chosen.rises)


def on_root(
    motion: Motion, world: Array, travel: Travel, play: Player, arc: Trajectory
) -> Steps[Motion]:
    """Gives the root the arc. Still bones beside the body ride along, or they could not repeat."""
    moved = yield from with_root_motion(motion, world, travel, play, arc, False)
    changing = [*travel.bases, *travel.movers, *motion.rig.props]
    rides = ~np.isin(motion.joints, changing)
    values = np.where(rides[:, None], motion.values, moved.values)
    return replace(moved, values=values, free=np.where(rides, motion.free, moved.free))


def on_the_spot(motion: Motion, root: int) -> Motion:
    """Leaves the root its turn alone. It stands where it does at rest."""
    rows = np.flatnonzero((motion.joints == root) & (motion.components < LOCATION.stop))
    values = motion.values.copy()
    values[rows] = motion.rig.still[motion.components[rows], root, None]
    return replace(motion, values=values)


def turning_seam(
    motion: Motion, sensitivities: Array, travel: Travel, turn: float, play: Player
) -> Seam:
    """The seam of a loop whose root turns by so many radians in a lap.

    Each of the root's channels is then a straight line or a sinusoid. A location's sinusoid gains
    the turn in phase, and a quaternion's half of it.
    """
    rows = np.flatnonzero((motion.joints == travel.root) & (motion.components < ROTATION.stop))
    shares = (motion.times - motion.times[0]) / np.ptp(motion.times)
    is_location = motion.components < LOCATION.stop
    is_quaternion = np.isin(rows, rows[motion.quaternions(rows)])
    (signs, offsets), (phases, centres) = windings(motion), np.zeros((2, len(motion.values)))
    first, last = motion.values[:, [0, -1]].T
    signs[rows], offsets[rows] = 1, (last - first)[rows]
    climbing = is_location & np.isin(motion.joints, _climbers(motion, travel, play))
    offsets[climbing] = (last - first)[climbing]
    gaps = np.abs(first * signs + offsets - last) * sensitivities * motion.free
    gaps[list(motion.holds)] = 0
    if gaps.max() > LEFT_BEHIND:
        raise KeyposeError(
            '"{}" does not hang from the root, so it cannot go round: switch off Keep Turn',
            motion.rig.names[motion.joints[gaps.argmax()]],
        )
    for row in rows[is_location[rows] | is_quaternion].tolist():
        phase, values = abs(turn) / (1 if is_location[row] else 2), motion.values[row]
        line_gap = _gap(np.vander(shares, 2), values)
        if np.ptp(values) and _gap(sinusoid_basis(phase * shares), values) < line_gap:
            phases[row], centres[row] = phase, sinusoid(motion, row, phase)[0]
    return Seam(signs, offsets, phases, centres)


def _climbers(motion: Motion, travel: Travel, play: Player) -> Array:
    """The movers that end a lap straight above or below their start, with the root held still."""
    ends = motion.during(np.array([0, -1]))
    values = np.where((ends.joints == travel.root)[:, None], ends.values[:, :1], ends.values)
    heads = travel.axes @ play(replace(ends, values=values))[travel.movers, HEAD]
    x, y, z = np.diff(heads)[..., 0].T
    return np.asarray(travel.movers[(np.hypot(x, y) < LEFT_BEHIND) & (np.abs(z) > LEFT_BEHIND)])


def _gap(basis: Array, values: Array) -> float:
    """How far the values are from their least-squares fit."""
    return float(np.abs(basis @ np.linalg.lstsq(basis, values, rcond=None)[0] - values).max())
