"""The fit of Hold Contacts and Move Limb: a limb's curves follow its correction with few new keys.

This is the usual search, on a goal that measures only the hand or foot.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..body.ik import LEVER
from ..fit.goal import Goal
from ..fit.rules import Rules
from ..fit.tolerance.keys import Keys, Plan
from ..fit.tolerance.search import search
from ..math.curves import VALUE, Curves, align
from ..math.rotations import norm
from ..model.kinematics import AXES, Kinematics
from ..model.metric import Metric, on_lengths
from ..model.motion import Motion
from ..model.promise import PERCENT
from ..model.rig import Rig, Skin
from ..model.sensitivity import sensitivities
from ..model.unwrap import resampled
from ..steps import Array, finish
from .hold import HELD, SIDE, Correction

IN_THE_AIR = 0.005  # in rig sizes: how closely curves follow the correction between contacts
CONTROL_SHARE = 0.8  # of the limit, for a control whose error stands in for that of the foot


@dataclass(frozen=True)
class ExistingKeys:
    """The K keys that C channels have around a correction."""

    times: Array  # (K,)
    coefficients: Array  # (K, 3, C)
    aligned: Array  # (K, C)
    joins: Array  # (K,), the curves go on unchanged from here
    exact: Array  # (K,), the key holds the corrected pose


def with_breakdowns(
    keys: ExistingKeys, held: Motion, correction: Correction, rows: Array, channels: Array
) -> Curves:
    """Curves for some channels of the held motion over these rows, on the keys and a few more."""
    limits = _limits(correction, bool(held.rig.predicted[correction.chain.end]))[rows]
    samples = held.during(rows)
    times = np.union1d(samples.times, keys.times)
    is_sample = np.ones(len(times), bool)
    # A key between frames may lie just outside the rows.
    motion = replace(samples, times=times, is_sample=is_sample, values=resampled(held, times))
    limb, moving = _limb(motion, correction, channels)

    key_rows, frozen = limb.rows(keys.times), np.zeros(keys.coefficients.shape, bool)
    frozen[keys.joins] = keys.aligned[keys.joins, None]
    frozen[keys.joins | keys.exact, VALUE] = True
    metric = Metric.of(limb, moving, limb.rig.seen).within(1, HELD / PERCENT)
    goal = Goal.of(
        Rules.on_keys(limb, moving, key_rows, keys.aligned, frozen),
        metric.adding(on_lengths(limb, moving)),
        sensitivities(limb)[moving] / HELD,
        strictness=(HELD / np.interp(times, samples.times, limits)).astype(np.float32),
        required=np.isin(times, keys.times),
    )
    is_key = goal.required[None]
    fit = Keys(goal, Plan(np.zeros(len(moving), int), is_key, is_key))
    coefficients = fit.coefficients[:, key_rows].transpose(1, 2, 0)
    coefficients[keys.exact, VALUE] = limb.values[moving][:, key_rows[keys.exact]].T
    coefficients[keys.joins] = keys.coefficients[keys.joins]
    align(coefficients, keys.aligned)
    fit.coefficients[:, key_rows] = coefficients.transpose(2, 0, 1)
    finish(search(fit, steps=0))
    return fit.curves()[0].curves


def _limits(correction: Correction, is_predicted: bool) -> Array:
    """(T,), in rig sizes: what the IK's own error leaves of the limit."""
    room = np.maximum(HELD - correction.errors, HELD / 10)
    room[correction.errors >= HELD] = HELD  # the limb cannot reach there anyway
    return np.where(correction.planted, room * (1 if is_predicted else CONTROL_SHARE), IN_THE_AIR)


def _limb(motion: Motion, correction: Correction, channels: Array) -> tuple[Motion, Array]:
    """The joints from the root to the hand or foot, and where the channels are among theirs."""
    rig, chain = motion.rig, correction.chain
    if rig.predicted[chain.end]:
        measured, side = np.flatnonzero((rig.subtree[chain.end] > 0) & rig.predicted), SIDE
    else:
        measured, side = np.array(chain.controls), LEVER
    joints = np.flatnonzero(rig.subtree[:, measured].any(1))
    kept = np.flatnonzero(np.isin(motion.joints, joints))
    limb = motion.branch(joints, kept)
    world = Kinematics(limb.rig).of(limb.during(slice(1))).world
    skin = _points(limb.rig, np.searchsorted(joints, measured), world, side)
    rig = replace(limb.rig, skin=skin, measured=np.zeros(len(joints), bool))
    return replace(limb, rig=rig), np.searchsorted(kept, channels)


def _points(rig: Rig, joints: Array, world: Array, side: float) -> Skin:
    """Each joint's head and tail, and a point `side` rig sizes along each of its axes."""
    axes = np.eye(3) * (side / norm(world[joints, AXES, :, 0], 2).clip(1e-9))[..., None]
    places = np.concatenate([0 * axes[:, :1], rig.tails[joints, None], axes], 1)
    owners = joints.repeat(places.shape[1])
    return Skin(owners, places.reshape(-1, 3), np.ones(len(owners)))
