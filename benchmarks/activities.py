"""Activity boundaries against people's labels, on joined takes and chores, and on single clips.

    python3 benchmarks/activities.py TAKES --single FOLDER...

TAKES holds `activities.tsv`, with the columns file, last_frame and activity. If Blender's Python
can import ruptures 1.1, for example from the folder given as --packages, it gets a row too.
"""

from harness import heading, show  # isort: skip

import argparse
import csv
import sys
import time
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import takes
from scipy.ndimage import uniform_filter1d
from scipy.optimize import linear_sum_assignment

from keypose.core.math import rotations
from keypose.core.model.rig import LOCATION
from keypose.core.options import Options
from keypose.core.splitting import Splitting
from keypose.core.steps import finish
from keypose.core.summary import movement
from keypose.core.summary.activities import CALIBRATION, activities
from keypose.scene import extraction

WINDOWS = 1, 0.5  # seconds
BLEND, TRIM = 0.5, 0.5  # seconds: a join's transition, and what is cut off a labelled stretch
JOINED, PIECES = 12, 6  # takes for each skeleton, and the stretches in one
SHORTEST = 3  # seconds, of a clip that is joined
STEP = 2, 5  # seconds, between which a step of a chore lasts
VARIATION = 0.07  # radians, by which each joint differs between two rounds of a chore
PENALTIES = np.geomspace(2, 200, 25)  # of ruptures, which gets the best of them


def read(path):
    return finish(extraction.read(takes.load(path), Options())).samples


def labelled(folder):
    """By name: the motion, its boundaries in seconds, and each stretch's activity."""
    rows = {}
    with (folder / "activities.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rows.setdefault(row["file"], []).append((int(row["last_frame"]), row["activity"]))
    found = {}
    for name, own in rows.items():
        motion, (ends, kinds) = read(folder / name), zip(*own, strict=True)
        found[Path(name).stem] = motion, np.array(ends[:-1]) / motion.fps, kinds
    return found


def stretches(motion, truth, kinds):
    edges, trim = (
        np.round([0, *truth * motion.fps, len(motion.times)]).astype(int),
        TRIM * motion.fps,
    )
    for (start, stop), kind in zip(pairwise(edges), kinds, strict=True):
        yield motion.during(slice(start + round(trim), stop - round(trim))), kind


def joined(pieces):
    """One take, in which each piece starts where the last ends, and fades in."""
    take, truth = pieces[0][0], []
    width = round(BLEND * take.fps)
    share = (1 - np.cos(np.linspace(0, np.pi, width))) / 2
    for piece, _ in pieces[1:]:
        old, new = take.values[:, -width:], piece.values.copy()
        located = take.components < LOCATION.stop
        new[located] += old[located, :1] - new[located, :1]
        blend = old + share * (new[:, :width] - old)
        for mode, joints, channels in take.rotations():
            ends = [take.rotation_values(joints, channels, v) for v in (old, new[:, :width])]
            turns = rotations.slerp(*(rotations.to_quaternion(mode, end) for end in ends), share)
            blend[channels[channels >= 0]] = rotations.from_quaternion(mode, turns, ends[0])[
                channels >= 0
            ]
        truth.append((len(take.times) - width / 2) / take.fps)
        take = with_values(take, np.hstack([take.values[:, :-width], blend, new[:, width:]]))
    return take, np.array(truth), [kind for _, kind in pieces]


def with_values(motion, values):
    times = np.arange(values.shape[1]) + 1.0
    return replace(motion, times=times, is_sample=times > 0, values=values.astype(np.float32))


def pools_of(pieces):
    """The pieces that can be joined, since they have one skeleton and frame rate."""
    pools = {}
    for motion, kind in pieces:
        if len(motion.times) >= SHORTEST * motion.fps:
            key = tuple(motion.rig.names[1:]), tuple(motion.rig.modes), round(motion.fps)
            pools.setdefault(key, []).append((motion, kind))
    return [pool for pool in pools.values() if len(pool) >= PIECES]


def shuffled(pieces):
    """Takes in which no activity follows itself."""
    rng = np.random.default_rng(0)
    for pool in pools_of(pieces):
        for _ in range(JOINED):
            chosen = [pool[number] for number in rng.permutation(len(pool))[:PIECES]]
            yield joined([chosen[0], *(b for a, b in pairwise(chosen) if a[1] != b[1])])


def with_chores(pieces):
    """Takes in which one activity is two or three rounds of two or three steps."""
    rng = np.random.default_rng(0)
    for pool in pools_of(pieces):
        for _ in range(JOINED):
            by_kind = {pool[number][1]: pool[number] for number in rng.permutation(len(pool))}
            distinct, count = list(by_kind.values()), rng.integers(2, 4)
            steps, others = distinct[:count] * rng.integers(2, 4), distinct[count : count + 3]
            chore = joined([(varied(motion, rng), kind) for motion, kind in steps])[0]
            others.insert(rng.integers(len(others) + 1), (chore, "chore"))
            yield joined(others)


def varied(motion, rng):
    """A random excerpt in a slightly different posture, so that no two rounds are copies."""
    length = min(round(rng.uniform(*STEP) * motion.fps), len(motion.times))
    start = rng.integers(len(motion.times) - length + 1)
    values = motion.values[:, start : start + length]
    is_turning = (motion.components >= LOCATION.stop) & (values.std(1) > 1e-3)
    return with_values(
        motion, values + (is_turning * rng.normal(0, VARIATION, len(values)))[:, None]
    )


def found_by_keypose(motion, slowed=1, count=0, sensitivity=1):
    """The boundaries in seconds, and the labels."""
    splitting = Splitting(count, sensitivity)
    found = finish(activities(replace(motion, fps=motion.fps / slowed), splitting))
    found = [each for each in found if each.label != CALIBRATION]
    starts = [(each.start - motion.times[0]) / motion.fps for each in found]
    return np.array(starts[1:]), [each.label for each in found]


def ruptures_search(motion):
    """An RBF kernel on one-second means and speeds of the poses, ten times a second."""
    from ruptures import KernelCPD

    poses = finish(movement.poses_of(motion, None))[0]
    speeds = np.abs(np.gradient(poses, axis=0))
    scaled = np.hstack([part / np.sqrt(part.var(0).sum()) for part in (poses, speeds)])
    rows = np.arange(0, len(poses), motion.fps / 10).astype(int)
    signal = uniform_filter1d(scaled, round(motion.fps), axis=0)[rows].astype(float)
    search = KernelCPD("rbf", min_size=10).fit(signal)
    return lambda penalty: np.array(search.predict(pen=penalty)[:-1]) / 10


def f1(found, cases, window):
    """Each boundary is matched once at most."""
    hits = total = 0
    for own, (_, truth, _) in zip(found, cases, strict=True):
        near = np.abs(own[:, None] - truth) <= window
        hits += near[linear_sum_assignment(near, maximize=True)].sum()
        total += len(own) + len(truth)
    return float(2 * hits / total)


def agreement(found, cases):
    """The F1 of the pairs of stretches that are called the same, by the label at their middles."""
    pairs = []
    for (bounds, labels), (motion, truth, kinds) in zip(found, cases, strict=True):
        middles = np.convolve([0, *truth, len(motion.times) / motion.fps], [0.5, 0.5], "valid")
        both = zip(np.take(labels, np.searchsorted(bounds, middles)), kinds, strict=True)
        pairs += [(a[0] == b[0], a[1] == b[1]) for a, b in combinations(both, 2)]
    return float(2 * np.all(pairs, 1).sum() / max(np.sum(pairs), 1))


def score(name, cases, counted=False, **options):
    found = [found_by_keypose(m, count=counted * len(kinds), **options) for m, _, kinds in cases]
    scores = [f1([bounds for bounds, _ in found], cases, window) for window in WINDOWS]
    show(name, sum(len(case[1]) for case in cases), *scores, agreement(found, cases))


def compare(real, mixed):
    try:
        searches = [[ruptures_search(case[0]) for case in cases] for cases in (real, mixed)]
    except ImportError:
        return

    def scores(penalty, own, cases):
        return [f1([search(penalty) for search in own], cases, window) for window in WINDOWS]

    best = max(PENALTIES, key=lambda penalty: sum(scores(penalty, searches[0], real)))
    for name, own, cases in zip(("labelled", "joined"), searches, (real, mixed), strict=True):
        count = sum(len(case[1]) for case in cases)
        show(f"ruptures, {name}", count, *scores(best, own, cases), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("takes", type=Path)
    parser.add_argument("--single", type=Path, nargs="+", default=[], help="clips of one activity")
    parser.add_argument("--packages", help="a folder that has ruptures")
    given = parser.parse_args()
    sys.path += filter(None, [given.packages])
    named = labelled(given.takes)
    real = list(named.values())
    singles = [(read(path), path.stem) for path in takes.find(given.single)] if given.single else []
    pieces = [piece for case in real for piece in stretches(*case)]
    mixed = list(shuffled(pieces + singles))

    columns = "Takes", "Boundaries", "F1 within 1 s", "F1 within 0.5 s", "F1 of the labels"
    heading("Boundaries", *columns)
    for name, case in named.items():
        score(name, [case])
    score("All labelled", real)
    score("All labelled, given the count", real, counted=True)
    for sensitivity in (0.8, 1.25):
        score(f"All labelled, sensitivity {sensitivity}", real, sensitivity=sensitivity)
    score("All labelled, at a fifth of their frame rate", real, slowed=5)
    score("Joined", mixed)
    score("Joined, at a fifth of their frame rate", mixed, slowed=5)
    score("With a chore", list(with_chores(pieces + singles)))
    compare(real, mixed)

    heading("One activity", "Clips", "Number", "Those with a boundary")
    for name, clips, slowed in (
        ("Labelled stretches", pieces, 1),
        ("Clips", singles, 1),
        ("Clips at a fifth of their frame rate", singles, 5),
    ):
        cut = [kind for motion, kind in clips if len(found_by_keypose(motion, slowed)[0])]
        show(name, len(clips), ", ".join(cut) or "None")

    heading("Time", "Minutes", "Frames", "CPU seconds")
    motion = max(real, key=lambda case: case[0].fps)[0]
    for minutes in (2.5, 10, 40):
        rows = np.arange(round(minutes * 60 * motion.fps)) % len(motion.times)
        long, start = with_values(motion, motion.values[:, rows]), time.process_time()
        found_by_keypose(long)
        show(minutes, len(rows), time.process_time() - start)


main()
