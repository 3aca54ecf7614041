"""Measure how few keys the click sets, by what Blender holds afterwards.

Rates are per second, at a clip's true frame rate. Shares are in percent.
"""

from harness import heading, show  # isort: skip

import argparse
import csv
from pathlib import Path
from statistics import geometric_mean

import bpy
import decimate
import numpy as np
import takes
from accuracy import read_table
from baking import bake, f1_score
from craft import Source, frame_rate
from playback import Recording, assert_promise, curves_of, keyed_frames

from keypose.core.options import Options
from keypose.scene import files
from keypose.scene.actions import playing

TRUE_RATES = {"backflip": 60}  # of captures whose header gives another


def keeps_promise(recording, tolerance):
    try:
        assert_promise(recording, takes.report(recording.obj).key_frames, tolerance)
    except AssertionError:
        return False
    return True


def rates(args):
    """The click at each tolerance, on every capture."""
    columns = "main poses", "frames with any key", "keys on a moving curve", "worst error"
    columns += "promise kept", "extremes keyed", "added reversals", "broken tangents"
    tables = {tolerance: {} for tolerance in args.tolerances}
    for path in takes.find(args.folders, args.clips):
        obj = takes.load(path)
        clip, source, recording = playing.current(obj), Source(obj), Recording(obj)
        seconds = np.ptp(source.frames) / TRUE_RATES.get(path.stem, frame_rate())
        for tolerance, table in tables.items():
            playing.assign(obj, clip)
            takes.extract(tolerance=tolerance)
            counts = [len(source.whole_body_frames()), len(keyed_frames(curves_of(obj)))]
            counts.append(source.keys() / len(source.moving))
            shares = [keeps_promise(recording, tolerance), source.extremes_keyed()]
            shares += [source.added_reversals(), source.broken_tangents()]
            worst = float(recording.errors().worst)
            table[path.stem] = [*np.divide(counts, seconds), worst, *np.multiply(shares, 100.0)]
    for tolerance, table in tables.items():
        heading(f"At {tolerance:g} %", "clip", *columns)
        for clip, row in table.items():
            show(clip, *row)
        figures = np.transpose([*table.values()])
        means = *map(geometric_mean, figures[:4]), *np.nanmean(figures[4:], 1)
        show("mean (geometric, but for shares)", *means)


def decimated(path, margin, cache):
    """The keys on moving curves and the worst error of Decimate's error mode, which is slow."""
    for row in read_table(cache) if cache.exists() else ():
        if (row["clip"], float(row["margin"])) == (path.stem, margin):
            return int(row["keys"]), float(row["worst_pct"])
    obj = takes.load(path)
    source, recording = Source(obj, tips=()), Recording(obj, halfway=False)
    decimate.by_margin(obj, margin)
    figures = source.keys(), float(recording.errors().worst)
    cache.parent.mkdir(parents=True, exist_ok=True)
    with cache.open("a", encoding="utf-8", newline="") as file:
        header = [] if file.tell() else [("clip", "margin", "keys", "worst_pct")]
        csv.writer(file, delimiter="\t").writerows([*header, (path.stem, margin, *figures)])
    return figures


def against_decimate(args):
    """Keys on moving curves, with the tolerance set to the worst error that Decimate reaches."""
    columns = "clip", "margin", "worst error", "Decimate's keys", "our keys", "our worst"
    heading("Against Decimate's error mode", *columns, "times fewer")
    ratios = {}
    for path in takes.find(args.folders, args.clips):
        peers = {margin: decimated(path, margin, args.cache) for margin in args.margins}
        obj = takes.load(path)
        clip = playing.current(obj)
        source, recording = Source(obj, tips=()), Recording(obj, halfway=False)
        for margin, (keys, worst) in peers.items():
            playing.assign(obj, clip)
            takes.extract(tolerance=worst)
            ours, ratio = (source.keys(), float(recording.errors().worst)), keys / source.keys()
            ratios.setdefault((path.parent.name, margin), []).append(ratio)
            show(path.stem, margin, worst, keys, *ours, ratio)
    for (folder, margin), values in ratios.items():
        show(f"geometric mean of {folder}", margin, *[""] * 4, geometric_mean(values))


def unbaking(args):
    """Sample each hand-keyed action on every frame, extract, and compare with its own keys."""
    if not args.hand_keyed:
        return
    columns = "the animator's keys", "our keys", "times as many", "F1 of keyed frames"
    heading("Unbaking, on moving curves", "action", *columns, "worst error")
    with takes.quietly():
        files.load(args.hand_keyed)
    rows = []
    for obj, clip in files.animations():
        bpy.context.view_layer.objects.active = obj
        playing.assign(obj, clip)
        source = Source(obj, tips=())
        keys, frames = source.keys(), keyed_frames(source.moving_curves())
        bake(obj)
        recording = Recording(obj, halfway=False)
        takes.extract()
        rows.append([source.keys() / keys, f1_score(keyed_frames(source.moving_curves()), frames)])
        show(clip.action.name, keys, source.keys(), *rows[-1], float(recording.errors().worst))
    show("geometric mean", "", "", *map(geometric_mean, np.transpose(rows)), "")


PARTS = {"rates": rates, "decimate": against_decimate, "unbaking": unbaking}


def main():
    parser = argparse.ArgumentParser("density.py", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, help="of captures")
    add("--hand-keyed", type=Path, metavar="BLEND", help="actions to unbake")
    add("--clips", nargs="+", metavar="STEM", help="only these captures")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--tolerances", nargs="+", type=float, default=[Options.tolerance, 5], help="for rates")
    add("--margins", nargs="+", type=float, default=[0.01], help="for Decimate")
    add("--cache", type=Path, default=Path("out/decimate.tsv"), help="keeps Decimate's figures")
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
