"""What the rest of the body says of a joint."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, gaussian_filter1d

from ...model import rotations
from ...model.kinematics import AXES, HEAD, Kinematics, placed, with_unit_axes
from ...model.promise import PERCENT
from ...model.rotations import cross, norm
from ...steps import Array, Steps, chunks
from . import noise
from .glitches import bridged, runs
from .smoother import steadied
from .tracks import Tracks

BLUR = 1.5  # samples: accelerations are compared without their jitter
RIDGE, FEWEST_EXAMPLES = 0.01, 30
SHORTEST_GAP = 5  # samples; over fewer, the curve itself knows best
ALIKE = 0.75  # the share of a track's acceleration that a witness must explain
BESIDE = 2  # samples on each side of a spike that show whether a path is smooth
ROUGHER = 1.2  # a repair that leaves a point's acceleration this many times as large has thrown it
SLIGHT = 0.25  # of a visible change: a joint that is nearer to its smooth curve had no part in it
TRUST = 0.7  # in the points' own smoothed paths, against the joints'
FIRMNESS, ROUNDS = 0.3, 8  # of the joints against the points, and of conjugate gradients


def guided(values: Array, gaps: Array) -> Array:
    """(n, G, T) bridged values, whose (G, T) gaps follow another track, if one moves alike.

    One witness is all that a clip can vouch for: a blend of many fits by chance, and fills worse.
    """
    found = values.copy()
    bends = gaussian_filter1d(np.diff(values, 2), BLUR)
    long = binary_opening(gaps, np.ones((1, SHORTEST_GAP)))
    for track in np.flatnonzero(long.any(1)):
        others = np.flatnonzero(~(gaps & gaps[track]).any(1))
        seen = ~binary_dilation(gaps[track], iterations=3)[1:-1]
        if seen.sum() < FEWEST_EXAMPLES or not len(others):
            continue
        clues, own = bends[:, others][..., seen].swapaxes(0, 1), bends[:, track, seen]
        moments, shared = clues @ clues.swapaxes(1, 2), clues @ own.T
        ridges = RIDGE * np.einsum("gaa->g", moments) + rotations.TINY
        factors = np.linalg.solve(moments + ridges[:, None, None] * np.eye(len(own)), shared)
        explained = (factors * shared).sum((1, 2))
        best = explained.argmax()
        if explained[best] > ALIKE * (own**2).sum():
            guess = factors[best].T @ values[:, others[best]]
            found[:, track] += guess - bridged(guess[:, None], long[[track]])[:, 0]
    return found


def accomplices(tracks: Tracks, mended: Array, spikes: Array) -> Steps[Array]:
    """(G, T): the turns that made up for some (G, T) spikes, and must be mended with them.

    As a knee flips, the thigh keeps the foot in place. To mend one alone would throw the foot out.
    """
    rig, found = tracks.motion.rig, np.zeros_like(spikes)
    kinematics, carries = Kinematics(rig), rig.subtree[tracks.joints] * rig.predicted > 0
    carries &= tracks.is_turn[:, None] & rig.measured
    rows = np.flatnonzero(binary_dilation(spikes.any(0), iterations=BESIDE))
    paths = np.empty((2, len(rig), 3, len(rows)), np.float32)
    for some in chunks(len(rows), len(rig)):
        pair = tracks.motion.during(rows[some]), tracks.holding(mended[..., rows[some]], rows[some])
        paths[..., some] = [placed(kinematics.of(each).world, rig.tails) for each in pair]
        yield "Smoothing"
    for track, start, stop in runs(spikes):
        around = slice(*np.searchsorted(rows, (start - BESIDE, stop + BESIDE)))
        points = np.flatnonzero(carries[track])
        before, after = norm(np.diff(paths[:, points, :, around], 2), 2).max(-1, initial=0)
        thrown = points[after > ROUGHER * before + PERCENT]
        # From the bone above it down, unless that would throw other limbs out in turn.
        in_line = (carries & ~carries[track]).sum(1) <= 1
        found[in_line & carries[:, thrown].any(1), start:stop] = True
    changes = norm(bridged(mended, found | (spikes & found.any(1, keepdims=True))) - mended)
    return np.asarray(found & (changes > SLIGHT * tracks.visible[:, None]))


def steadied_in_the_world(
    tracks: Tracks, smooth: Array, shakes: Array, strength: float
) -> Steps[Array]:
    """The smooth values, turned towards the smoothed paths of the joints' tails.

    A planted foot is still while all the joints above it move, which none of them can know alone.
    `shakes` are the tracks' (G,) noise levels.
    """
    rig, turning = tracks.motion.rig, tracks.is_turn & (shakes > 0)
    joints, kinematics = tracks.joints[turning], Kinematics(rig)
    carries = rig.subtree[joints] * (rig.measured & rig.predicted)
    points = np.flatnonzero(carries.any(0))
    if len(joints) < 2 or not len(points):
        return smooth
    count, carries = smooth.shape[-1], carries[:, points]
    paths = np.empty((3, len(points), count))
    for some in chunks(count, len(rig)):
        world = kinematics.of(tracks.motion.during(some)).world
        paths[..., some] = placed(world[points], rig.tails[points]).swapaxes(0, 1)
        yield "Smoothing"
    spreads = np.empty((len(points), 1))
    for some in chunks(len(points), 3 * count, at_least=1):
        levels = noise.levels(paths[:, some]) + 1e-7
        weights = np.tile(noise.bursts(paths[:, some], levels) ** -2, (3, 1))
        levels = strength * levels[..., None]
        flat = (paths[:, some] / levels).reshape(-1, count)
        paths[:, some] = steadied(flat, weights).reshape(3, -1, count) * levels
        spreads[some] = norm(levels)
        yield "Smoothing"

    found = smooth.copy()
    for some in chunks(count, len(rig)):
        world = kinematics.of(tracks.holding(smooth[..., some], some)).world
        tails = placed(world[points], rig.tails[points]).swapaxes(0, 1)
        heads = world[joints, HEAD].swapaxes(0, 1)
        misses = TRUST * (paths[..., some] - tails)
        turns = _turns(carries, heads, tails, misses, 2 * shakes[turning, None], spreads)
        axes = with_unit_axes(world[joints])[:, AXES].transpose(1, 2, 0, 3)
        own = (axes * turns).sum(1) * np.sign((cross(axes[0], axes[1]) * axes[2]).sum(0))
        found[:, turning, some] = rotations.multiply(
            smooth[:, turning, some], rotations.exp(own / 2)
        )
        yield "Smoothing"
    return found


def _turns(
    carries: Array, heads: Array, tails: Array, misses: Array, shakes: Array, spreads: Array
) -> Array:
    """(3, J, T) small turns that make up for (3, P, T) misses, each in units of its own noise."""
    heads, tails = heads - heads[:, :1], tails - heads[:, :1]

    def moves(turns: Array) -> Array:
        turns = turns * shakes
        return (cross(carries.T @ turns, tails) - carries.T @ cross(turns, heads)) / spreads

    def torques(forces: Array) -> Array:
        forces = forces / spreads
        return (carries @ cross(tails, forces) - cross(heads, carries @ forces)) * shakes

    def dot(a: Array, b: Array) -> Array:
        return np.asarray(np.einsum("ijt,ijt->t", a, b) + rotations.TINY)

    way = rest = torques(misses / spreads)
    found = np.zeros_like(rest)
    for _ in range(ROUNDS):
        answer, before = torques(moves(way)) + FIRMNESS * way, dot(rest, rest)
        step = before / dot(way, answer)
        found, rest = found + step * way, rest - step * answer
        way = rest + dot(rest, rest) / before * way
    return np.asarray(found * shakes)
