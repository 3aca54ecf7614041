"""The paper's experiment: its three settings and four methods, as pose strips and as numbers."""

from harness import heading, show  # isort: skip

import argparse
import io
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import takes
from matplotlib.figure import Figure
from matplotlib.image import imread
from playback import Recording
from scipy.interpolate import make_interp_spline

from keypose.core import segmentation
from keypose.core.model.sensitivity import sensitivities
from keypose.core.options import Options
from keypose.core.stages.choose import choose
from keypose.core.steps import finish
from keypose.core.summary.pose_vectors import pose_vectors
from keypose.scene import extraction
from keypose.scene.actions import playing
from keypose.scene.pictures import png, storyboard

SETTINGS = {
    "backflip": Options(method="SUMMARY", state_dim=10, count=6, min_length=15),
    "jump": Options(method="SUMMARY", state_dim=9, count=7, min_length=15),
    "run": Options(method="SUMMARY", state_dim=8, count=11, min_length=10),
}
CREDIT = (
    "The data used in this project was obtained from mocap.cs.cmu.edu. "
    "The database was created with funding from NSF EIA-0196217."
)


def uniform(analysis, options):
    return np.linspace(0, len(analysis.motion.times) - 1, options.count).round().astype(int)


def simplified(analysis, options):
    """Lim and Thalmann: keep adding the pose that lies furthest from the polyline so far."""
    points = finish(pose_vectors(analysis.motion, sensitivities(analysis.motion)))
    rows = np.array([0, len(points) - 1])
    while len(rows) < options.count:
        before = np.searchsorted(rows[1:-1], np.arange(len(points)), "right")
        offsets, chords = points - points[rows[before]], np.diff(points[rows], axis=0)[before]
        along = (offsets * chords).sum(1) / np.maximum((chords**2).sum(1), 1e-12)
        gaps = np.linalg.norm(offsets - along.clip(0, 1)[:, None] * chords, axis=1)
        gaps[rows] = -1
        rows = np.union1d(rows, gaps.argmax())
    return rows


def raw(analysis, options):
    vectors = finish(pose_vectors(analysis.motion, sensitivities(analysis.motion)))
    points = segmentation.features(vectors, options.velocity_weight)
    return finish(segmentation.key_rows(points, options.count, options.min_length))


def learned(analysis, options):
    return np.searchsorted(analysis.motion.times, finish(choose(analysis, options)).frames)


METHODS = {
    "Uniform sampling": uniform,
    "Curve simplification": simplified,
    "Segmented raw poses": raw,
    "Segmented LDS states": learned,
}


def scores(points, rows):
    """How far the average frame is from its nearest key pose, and from the blend of its two.

    Poses are compared in place, as a strip shows them.
    """
    points = points - points.mean((1, 2), keepdims=True) * (1, 1, 0)
    nearest = np.linalg.norm(points[:, None] - points[rows], axis=-1).mean((2, 3)).min(1)
    blend = make_interp_spline(rows, points[rows], k=1)(np.arange(len(points)))
    return nearest.mean(), np.linalg.norm(points - blend, axis=-1).mean()


def strip(obj, frames):
    takes.extract(method="SUMMARY", count=len(frames), pins=",".join(map(str, frames)))
    return imread(io.BytesIO(png.png([storyboard.draw(obj, playing.current(obj))])))


def main():
    parser = argparse.ArgumentParser("paper.py", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds the CMU clips {', '.join(SETTINGS)}")
    parser.add_argument("--out", type=Path, default=Path("out/paper.png"), help="the picture")
    args = parser.parse_args()
    figure = Figure((16, 7.4), layout="constrained")
    grid = figure.subplots(len(METHODS), len(SETTINGS), width_ratios=(1, 1, 1.4))
    totals = {name: [] for name in METHODS}
    heading("Distances in % of rig size", "clip", "method", "nearest", "blend", "key frames")
    for column, path in zip(grid.T, takes.find([args.folder], SETTINGS), strict=True):
        obj, options = takes.load(path), SETTINGS[path.stem]
        source, analysis = Recording(obj, halfway=False), finish(extraction.analyse(obj, options))
        for axes, (name, method) in zip(column, METHODS.items(), strict=True):
            rows = method(analysis, options)
            frames, (nearest, blend) = source.frames[rows], scores(source.points, rows)
            totals[name].append((nearest, blend))
            show(path.stem, name, nearest, blend, " ".join(f"{frame:g}" for frame in frames))
            axes.imshow(strip(obj, frames))
            axes.set(anchor="SW", frame_on=False, xticks=[], yticks=[])
            axes.set_xlabel(f"{name}: nearest {nearest:.2f} %, blend {blend:.2f} %", loc="left")
        column[0].set_title(path.stem, loc="left", fontweight="bold")
    for name, found in totals.items():
        show("geometric mean", name, *map(geometric_mean, zip(*found, strict=True)), "")
    figure.supxlabel(CREDIT, fontsize="small", color="grey")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.out)
    print(f"\nThe strips are in {args.out}")


if __name__ == "__main__":
    main()
