"""Starts a clip at the origin, facing forward, by one rigid move over the ground."""

from dataclasses import replace

import numpy as np

from ..body.humanoid import humanoid
from ..body.travel import NOWHERE, Travel, is_body, varying
from ..errors import KeyposeError
from ..model.evaluator import Player
from ..model.motion import Motion
from ..options import Options
from ..steps import Array, Steps
from .carry import GroundMove, move_body
from .trajectory import CRABBING, QUARTER, Trajectory


def started_at_origin(
    motion: Motion, raw: Motion, travel: Travel, play: Player, options: Options, bend: float
) -> Steps[tuple[Motion, Motion]]:
    """Both motions, moved alike. `bend` is the turn that a loop keeps."""
    world, turn = play(motion), 0.0
    if options.face_forward and is_body(motion) and travel.is_round(world):
        # A loop that keeps its turn starts half of it short of its mean heading.
        turn = bend / 2 - _heading(motion, world, travel, options.loop)
    move = _move_to_origin(motion, world, travel, turn)
    motion = yield from _moved(motion, travel, play, move)
    return motion, (yield from _moved(raw, travel, play, move))


def without_first_sway(
    motion: Motion, raw: Motion, travel: Travel, play: Player, path: Trajectory, options: Options
) -> Steps[tuple[Motion, Motion, Trajectory]]:
    """Moves all three, so that the root's path starts where the hips did, and faces as they did.

    An engine starts the root at its own origin, so it would otherwise add the sway to the clip.
    """
    first = motion.during(slice(1))
    world, still = play(first), np.zeros(len(motion.times))
    hips, _ = travel.places(world, travel.hips)
    sway = travel.headings(first, world, travel.hips)[0] - path.headings[0]
    turn = sway * (options.face_forward and travel.is_round(world))
    move = GroundMove(path.places[0] + still, hips + still, turn + still, still)
    places = hips + (path.places - path.places[0]) * np.exp(1j * turn)
    motion = yield from _moved(motion, travel, play, move)
    raw = yield from _moved(raw, travel, play, move)
    return motion, raw, replace(path, places=places, headings=path.headings + turn)


def _move_to_origin(motion: Motion, world: Array, travel: Travel, turn: float) -> GroundMove:
    """Puts the hips over the object's origin, or over the world's if the object itself travels."""
    hips, _ = travel.places(world[..., :1], travel.hips)
    origin, _ = travel.places(world[..., :1], 0)
    is_placed = is_body(motion) and not np.ptp(world[0], axis=-1).any()
    still = np.zeros(len(motion.times))
    return GroundMove(hips + still, origin * is_placed + still, turn + still, still)


def _heading(motion: Motion, world: Array, travel: Travel, is_cycle: bool) -> float:
    """How far the body is turned from -Y: on its first frame, or on average over a cycle."""
    headings = travel.headings(motion, world, travel.hips)
    headings = headings + _rest_heading(motion, world, travel, headings)
    if not is_cycle:
        return float(headings[0])
    bend = np.angle(np.exp(1j * (headings[-1] - headings[0])))
    heading = np.angle(
        np.exp(1j * (headings - bend * np.linspace(-0.5, 0.5, len(headings)))).mean()
    )
    places, _ = travel.places(world, travel.hips)
    if abs(stride := places[-1] - places[0]) > NOWHERE:
        # A cycle that goes nearly forwards, backwards or sideways then goes exactly so.
        aside = (np.angle(stride) - heading + QUARTER / 2) % QUARTER - QUARTER / 2
        heading += aside * (abs(aside) < CRABBING)
    return float(heading)


def _moved(motion: Motion, travel: Travel, play: Player, move: GroundMove) -> Steps[Motion]:
    """The whole motion, moved. A root that travels takes the move, and one that is still stays."""
    rig, travels = motion.rig, varying(motion)[travel.bases]
    joints = np.union1d(travel.bases[travels], travel.movers)
    # A foot that is planted throughout belongs to the body, although it hangs from no mover.
    is_apart = ~rig.subtree[joints].any(0) & ~rig.subtree[:, joints].any(1) & rig.predicted
    is_skinned = rig.subtree[:, rig.skin.joints].any(1)
    joints = np.union1d(joints, np.flatnonzero(is_apart & is_skinned))
    is_topmost = rig.subtree[np.ix_(joints, joints)].sum(0) == 1
    carriers = replace(travel, bases=travel.bases[~travels], movers=joints[is_topmost])
    return (yield from move_body(motion, play(motion), carriers, play, move, None))[0]


def _rest_heading(motion: Motion, world: Array, travel: Travel, headings: Array) -> float:
    """How far the rest pose is turned from -Y. A body without left and right legs faces -Y."""
    try:
        legs = humanoid(motion.rig, world).legs
    except KeyposeError:
        return 0
    left, right = (travel.places(world, leg.upper)[0] for leg in legs)
    return float(np.angle(((left - right) * np.exp(-1j * headings)).sum()))
