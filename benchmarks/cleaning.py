"""`denoise` against Butterworth filters and Blender's own smoothing, at 30 frames a second."""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

from harness import heading, show, timed

# isort: split
import bpy
import numpy as np
import quick_moves
import takes
from playback import curves_of
from rigs import key, new_action
from scipy.ndimage import binary_dilation, maximum_filter1d, uniform_filter1d
from scipy.signal import butter, filtfilt, lfilter

from keypose.core.body.anatomy import anatomy
from keypose.core.body.ground import paired
from keypose.core.math import rotations
from keypose.core.model.kinematics import Kinematics, heads_and_tails
from keypose.core.model.rest import rest_world
from keypose.core.model.unwrap import unwrapped
from keypose.core.options import Options
from keypose.core.stages.prepare import prepare
from keypose.core.steps import finish
from keypose.scene import extraction

RATE = 30
# The share of joint samples with a spike of 30°, and the correlation from one sample to the next.
NOISES = {"jitter and spikes": (1 / 200, 0), "jitter": (0, 0), "correlated jitter": (0, 0.6)}
CUTOFFS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14)  # Hz
HARD = 3  # % of rig size a frame squared: about 5 g on a person
OPERATORS = [
    ("smooth", {}),
    *(("gaussian_smooth", {"sigma": sigma}) for sigma in (0.33, 0.6, 1, 1.5, 2)),
    *(("butterworth_smooth", {"cutoff_frequency": cutoff}) for cutoff in (3, 5, 7, 10)),
]


def truth_of(path):
    motion = finish(prepare(finish(extraction.read(takes.load(path), Options())), Options())).motion
    motion = motion.during(np.arange(0, len(motion.times), max(round(motion.rate / RATE), 1)))
    return replace(motion, times=np.arange(len(motion.times), dtype=float), fps=RATE)


def turns_of(motion):
    """(4, bones, T)"""
    turns = np.hstack(
        [
            rotations.to_quaternion(mode, motion.rotation_values(joints, channels, motion.values))
            for mode, joints, channels in motion.rotations()
        ]
    )
    return rotations.continuous(rotations.QUATERNION, turns.astype(float))


def with_turns(motion, turns):
    values, turns = motion.values.copy(), turns / rotations.norm(turns)
    for mode, joints, channels in motion.rotations():
        own, turns = np.split(turns, [len(joints)], 1)
        spelled = rotations.from_quaternion(mode, own, values[channels])
        values[channels[channels >= 0]] = spelled[channels >= 0]
    return unwrapped(replace(motion, values=values))


def spoilt(motion, spikes, correlation, seed):
    rng, turns = np.random.default_rng(seed), turns_of(motion)
    white, ways = rng.normal(size=(2, 3, *turns.shape[1:]))
    degrees = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white)
    degrees += 30 * ways / rotations.norm(ways) * (rng.random(turns.shape[1:]) < spikes)
    return with_turns(motion, rotations.multiply(turns, rotations.exp(np.radians(degrees) / 2)))


def points(motion):
    rig = motion.rig
    return heads_and_tails(Kinematics(rig).of(motion).world, rig.tails)[rig.measured]


def by_butterworth(turns):
    for order, cutoff in itertools.product((2, 4), CUTOFFS):
        yield filtfilt(*butter(order, cutoff, fs=RATE), turns)


def by_blender(turns):
    takes.clear()
    bpy.context.scene.render.fps = RATE
    bpy.ops.object.empty_add()
    obj, flat = bpy.context.object, turns.reshape(-1, turns.shape[-1])
    obj["turns"] = flat[:, 0].tolist()
    window = bpy.context.window_manager.windows[0]
    area = window.screen.areas[0]
    area.type = "GRAPH_EDITOR"
    for name, settings in OPERATORS:
        new_action(obj)
        for curve in key(obj, '["turns"]', range(flat.shape[1]), flat.T):
            curve.keyframe_points.foreach_set("select_control_point", np.ones(flat.shape[1], bool))
        with bpy.context.temp_override(window=window, area=area):
            getattr(bpy.ops.graph, name)(**settings)
        played = [[point.co.y for point in curve.keyframe_points] for curve in curves_of(obj)]
        yield np.reshape(played, turns.shape)


def cleaned(motion):
    return finish(prepare(motion, Options(denoise=True)))


def sound_frames(truth):
    """Away from the glitches that even the clean clip has, where no truth is known."""
    marks = np.zeros(len(truth.times), bool)
    for repair in cleaned(truth).repairs:
        marks[repair.start : repair.end + 1] = True
    return ~binary_dilation(marks)


def compared(truth, noisy):
    """For ours, the best Butterworth and Blender's best: mean, worst, and worst on sound frames."""
    goal, sound, turns = points(truth), sound_frames(truth), turns_of(noisy)

    def errors(motion):
        gaps = 100 * rotations.norm(points(motion) - goal, 2)
        return gaps.mean(), gaps.max(), gaps[..., sound].max()

    def best(peer):
        return np.min([errors(with_turns(noisy, each)) for each in peer(turns)], 0)

    return np.array([errors(cleaned(noisy).motion), best(by_butterworth), best(by_blender)], float)


def peaks_kept(truth, lasting):
    """A function: how much a motion keeps of each peak of the hands' and feet's acceleration.

    With `lasting`, of the part that changes the velocity for good, unlike a marker's rattle.
    """
    rig = truth.rig
    body = anatomy(rig, heads_and_tails(rest_world(rig), rig.tails)[..., 0])
    ends = np.isin(np.flatnonzero(rig.measured), [limb.end for limb in paired(rig, body.limbs)])

    def accelerations(motion):
        return 100 * np.diff(points(motion)[ends, 0], 2)

    true = accelerations(truth)
    ways = 5 * uniform_filter1d(true, 5) if lasting else true
    lengths = rotations.norm(ways, 1) + rotations.TINY
    sizes = (true * ways).sum(1) / lengths
    peaks = (sizes == maximum_filter1d(sizes, 9)) & (np.minimum(sizes, lengths) >= HARD)
    peaks &= sound_frames(truth)[1:-1]
    # Along the true acceleration, so that jitter which is left counts for nothing.
    return lambda motion: (accelerations(motion) * ways).sum(1)[peaks] / (sizes * lengths)[peaks]


def show_impacts(truths):
    columns = "peaks", "motion", "count", "median share kept", "keep 80 %"
    heading("Peaks of acceleration", *columns)
    for name, lasting in (("impacts", True), ("all", False)):
        rows = []
        for truth in truths:
            kept, goal, shares = peaks_kept(truth, lasting), points(truth), []
            for noisy in (spoilt(truth, 0, 0, seed) for seed in range(4)):
                peers = (with_turns(noisy, each) for each in by_butterworth(turns_of(noisy)))
                peer = min(peers, key=lambda each: rotations.norm(points(each) - goal, 2).mean())
                shares.append([kept(cleaned(noisy).motion), kept(peer)])
            rows.append(np.vstack([kept(cleaned(truth).motion), np.mean(shares, 0)]))
        for label, own in zip(("clean", "jitter", "Butterworth"), np.hstack(rows), strict=True):
            show(name, label, len(own), float(np.median(own)), int((own >= 0.8).sum()))


def show_quick_moves():
    """Generated moves of 0.07 to 0.14 seconds, which peak on a sample or between two."""
    rates = 24, 30, 60
    columns = (f"{rate} a second" for rate in rates)
    heading("How far quick real moves change, at worst, in % of rig size", "move", *columns)
    for name in quick_moves.MOVES:
        worst = dict.fromkeys(rates, 0.0)
        for rate, duration, delay in itertools.product(rates, (0.07, 0.1, 0.14), (0, 0.007, 0.015)):
            truth = quick_moves.quick_move(name, rate, duration, delay)
            distances = rotations.norm(points(cleaned(truth).motion) - points(truth), 2)
            worst[rate] = max(worst[rate], 100 * float(distances.max()))
        show(name, *worst.values())


def main():
    parser = argparse.ArgumentParser("cleaning.py", description=__doc__)
    parser.add_argument("folder", type=Path, help="of clean BVH files")
    parser.add_argument("--clips", nargs="+", metavar="STEM", help="only these")
    args = parser.parse_args()
    paths = takes.find([args.folder], args.clips)
    truths = [truth_of(path) for path in paths]
    measures = "mean", "worst", "worst on sound frames"
    columns = [f"{peer} / ours, {each}" for peer in ("Butterworth", "Blender") for each in measures]
    for name, noise in NOISES.items():
        heading(f"With {name}, in % of rig size", "clip", *measures, *columns)
        rows = []
        for seed, (path, truth) in enumerate(zip(paths, truths, strict=True)):
            ours, *peers = compared(truth, spoilt(truth, *noise, seed))
            rows.append([*ours, *(np.array(peers) / ours).ravel()])
            show(path.stem, *rows[-1])
        show("geometric mean", *np.exp(np.log(rows).mean(0)))

    show_impacts(truths)
    show_quick_moves()

    heading("The click on clean clips, in seconds", "clip", "plain", "denoise", "repairs")
    takes.warm_up()
    for path in paths:
        obj = takes.load(path)
        seconds = [timed(takes.extract, denoise=each) for each in (False, True)]
        show(path.stem, *seconds, len(takes.report(obj).repairs))


if __name__ == "__main__":
    main()
