"""Measure Keypose and its peers on a folder of clips, by Blender's own playback.

Errors are in percent of rig size. Slide is the worst error of a planted point.
"""

from harness import heading, show, timed  # isort: skip

import argparse
import csv
import math
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple, get_type_hints

import decimate
import numpy as np
import takes
from extracting import with_mended_tails
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from playback import Recording, curves_of, keyed_frames
from rigs import add_noise

from keypose.core import pipeline
from keypose.core.options import Options
from keypose.core.steps import finish
from keypose.scene import extraction, subjects
from keypose.scene.actions import copying, playing
from keypose.scene.motions import writing


class Row(NamedTuple):
    method: str
    clip: str
    key_poses: int
    worst_pct: float
    mean_pct: float
    slide_pct: float
    keyed_frames: int
    keys: int
    seconds: float


def keypose(obj, frames, count):
    return timed(takes.extract, target="COUNT", count=count)


def uniform(obj, frames, count):
    evenly = frames[np.linspace(0, len(frames) - 1, count).round().astype(int)]
    # With a first frame given, a calibration pose is not put on top of the count.
    options = Options(target="COUNT", count=count, frame_start=frames[0])
    return timed(fit, obj, options, evenly.tolist())


def decimate_ratio(obj, frames, count):
    return decimate.by_ratio(obj, count / len(frames))


def decimate_error(obj, frames, count):
    total = sum(min(len(curve.keyframe_points), count) for curve in curves_of(obj))
    return decimate.by_error(obj, total)


METHODS = {m.__name__: m for m in (keypose, uniform, decimate_ratio, decimate_error)}


def fit(obj, options, required):
    """Play a fit whose key poses are on the required frames. For rigs without constraints."""
    source = playing.current(obj)
    analysis = finish(pipeline.study(finish(extraction.read(obj, options)), options))
    result = finish(pipeline.reduce(analysis, options, required=required))
    clips = {obj: source}
    new = finish(writing.new_keys(subjects.lead(obj), clips, clips, analysis.motion, result, False))
    playing.assign(obj, copying.rekeyed(source, new))


def by_count(paths, args):
    """Every method at the same budgets."""
    heading("At the same number of key poses", *Row._fields)
    peers = read_table(args.peers) if args.peers else []
    rows = []
    for path in paths:
        obj = takes.load(path)
        clip, source = playing.current(obj), Recording(obj, halfway=False)
        counts = {int(peer["key_poses"]) for peer in peers if peer["clip"] == path.stem}
        counts = counts or {
            max(round(share * len(source.frames) / 100), 2) for share in args.shares
        }
        for count in sorted(counts):
            for name in args.methods:
                playing.assign(obj, clip)
                seconds = METHODS[name](obj, source.frames, count)
                spent = len(keyed_frames(curves_of(obj))), decimate.total_keys(obj), seconds
                rows.append(Row(name, path.stem, count, *source.errors()[:3], *spent))
                show(*rows[-1])
    rows = save(rows, args.out / "accuracy.tsv", args.append)
    for peer in peers:
        figures = float(peer["worst_pct"]), float(peer["mean_pct"]), math.nan
        case = f"{peer['peer']} (table)", peer["clip"], int(peer["key_poses"])
        if any(row[1:3] == case[1:] for row in rows):
            rows.append(Row(*case, *figures, int(peer["keyed_frames"]), 0, math.nan))
    compare(rows)
    plot(rows, args.out / "accuracy.png", args.credit)


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def save(rows, path, append):
    """Write the rows, after those of earlier runs if asked to, and return them all."""
    if append and path.exists():
        types = get_type_hints(Row)
        earlier = [Row(*(types[name](row[name]) for name in types)) for row in read_table(path)]
        rows = list({row[:3]: row for row in earlier + rows}.values())
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows([Row._fields, *rows])
    return rows


def compare(rows):
    ours = {row[1:3]: row for row in rows if row.method == "keypose"}
    title = "Each method's figure over Keypose's, as geometric means"
    heading(title, "method", "cases", "worst", "mean", "slide", "time", "its worst error is lower")
    for method in dict.fromkeys(row.method for row in rows if row.method != "keypose"):
        pairs = [(row, ours[row[1:3]]) for row in rows if row.method == method and row[1:3] in ours]
        ratios = []
        for field in ("worst_pct", "mean_pct", "slide_pct", "seconds"):
            values = [(getattr(a, field), getattr(b, field)) for a, b in pairs]
            known = [a / b for a, b in values if a > 0 and b > 0]
            ratios.append(geometric_mean(known) if known else "")
        wins = [f"{a.clip} at {a.key_poses}" for a, b in pairs if a.worst_pct < b.worst_pct]
        show(method, len(pairs), *ratios, ", ".join(wins) or "never")


def plot(rows, path, credit):
    clips = sorted({row.clip for row in rows})
    methods = list(dict.fromkeys(row.method for row in rows))
    columns = min(len(clips), 4)
    lines = math.ceil(len(clips) / columns)
    figure = Figure((max(3 * columns, 8), 2.4 * lines + 1.2), layout="constrained")
    legend = {}
    for number, clip in enumerate(clips, 1):
        axes = figure.add_subplot(lines, columns, number, yscale="log")
        axes.set_title(clip, parse_math=False)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.3)
        for colour, method in enumerate(methods):
            if points := sorted(row[2:4] for row in rows if row[:2] == (method, clip)):
                style = {"color": f"C{colour}", "linewidth": 3 if method == "keypose" else 1.2}
                (legend[method],) = axes.plot(*np.transpose(points), ".-", **style)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel(f"Key poses\n{credit}".strip(), fontsize="medium", parse_math=False)
    figure.supylabel("Worst error, % of rig size", fontsize="medium")
    figure.savefig(path)
    print(f"\nThe plot is {path}")


def by_tolerance(paths, args):
    """The default click, and whether it keeps its promise."""
    columns = "clip", "samples", "key poses", "worst", "mean", "slide", "half-way"
    heading(f"At a tolerance of {args.tolerance:g} %", *columns, "seconds", "promise")
    for path in paths:
        obj = takes.load(path)
        source = with_mended_tails(obj)
        seconds = timed(takes.extract, tolerance=args.tolerance)
        frames, errors = takes.report(obj).key_frames, source.errors()
        between = source.overshoot(frames)
        kept = max(errors.worst, 2 * errors.slide, between / 2) <= args.tolerance
        figures = len(source.frames), len(frames), *errors[:3], between, seconds
        show(path.stem, *figures, "kept" if kept else "BROKEN")


def noisy(paths, args):
    """Fitting the raw samples against fitting the smoothed motion."""
    sides = [f"{what}, {how}" for how in ("raw", "denoised") for what in ("keys", "worst", "mean")]
    heading("Noisy capture: errors are from the clip without added noise", "clip", "noise", *sides)
    for path in paths:
        for degrees in args.noise:
            obj = takes.load(path)
            clean, figures = Recording(obj, halfway=False), []
            add_noise(obj, math.radians(degrees))
            for denoise in (False, True):
                takes.extract(tolerance=args.tolerance, denoise=denoise)
                figures += [len(takes.report(obj).key_frames), *clean.errors()[:2]]
            show(path.stem, f"{degrees:g}°", *figures)


PARTS = {"count": by_count, "tolerance": by_tolerance, "noise": noisy}


def main():
    parser = argparse.ArgumentParser("accuracy.py", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="of motion files")
    add("--clips", nargs="+", metavar="STEM", help="only these")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--methods", nargs="+", choices=METHODS, default=METHODS, help="default: all")
    add("--peers", type=Path, metavar="TSV", help="figures to compare with, at their budgets")
    add("--shares", nargs="+", type=float, default=[5, 10], help="other budgets, in %% of samples")
    add("--tolerance", type=float, default=Options.tolerance, help="in %% of rig size")
    add("--noise", nargs="+", type=float, default=[0, 1], help="degrees to add to each rotation")
    add("--out", type=Path, default=Path("out"), help="for accuracy.tsv and accuracy.png")
    add("--append", action="store_true", help="keep the other rows of accuracy.tsv")
    add("--credit", default="", help="a line for the plot, on where the clips come from")
    args = parser.parse_args()
    paths = takes.find([args.folder], args.clips)
    takes.warm_up()
    for part in args.parts:
        PARTS[part](paths, args)


if __name__ == "__main__":
    main()
