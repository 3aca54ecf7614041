"""Measure how much Keypose's results look like an animator's work, by Blender's own playback."""

from harness import heading, show  # isort: skip

import argparse
import math
from contextlib import nullcontext
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
import takes
from accuracy import read_table
from craft import Source, frame_rate
from playback import curves_of, go_to, samples
from rigs import add_noise, key

from keypose.core import lds
from keypose.core.options import Options

SAME_POSE = 0.05  # seconds


def to_quaternions(obj):
    """Key the same motion with quaternions, whose signs do not flip."""
    frames, bones, poses = samples(curves_of(obj)), obj.pose.bones, []
    for frame in frames:
        go_to(frame)
        poses.append([bone.matrix_basis.to_quaternion()[:] for bone in bones])
    for curve in [c for c in curves_of(obj) if "].rotation_" in c.data_path]:
        curves_of(obj).remove(curve)
    for bone, values in zip(bones, np.swapaxes(poses, 0, 1), strict=True):
        values[1:] *= np.cumprod(np.copysign(1, np.sum(values[1:] * values[:-1], 1)))[:, None]
        bone.rotation_mode = "QUATERNION"
        key(bone, "rotation_quaternion", frames, values)


def main_frames(report):
    return np.array([pose.frame for pose in report.main_poses])


def craft(paths, args):
    """The default click, on the clips' own rotations and on quaternions."""
    counts = read_table(args.counts)
    before = {row["clip"]: int(row["key_poses"]) for row in counts}
    columns = "key poses", "main poses", "extremes keyed", "quaternion length"
    columns += "added reversals", "broken tangents", "sloping peaks"
    for rig in ("as imported", "with quaternions"):
        heading(f"Rigs {rig}; shares are in percent", "clip", *columns)
        rows = {}
        for path in paths:
            obj = takes.load(path)
            if rig == "with quaternions":
                to_quaternions(obj)
            source = Source(obj)
            takes.extract(tolerance=args.tolerance, breakdowns=args.breakdowns)
            report = takes.report(obj)
            shares = [source.extremes_keyed(), source.quaternion_length()]
            shares += [source.added_reversals(), source.broken_tangents(), source.sloping_peaks()]
            poses = len(report.key_frames), len(report.main_poses)
            rows[path.stem] = [*poses, *(100 * share for share in shares)]
            show(path.stem, *rows[path.stem])
        show("mean", *np.nanmean([*rows.values()], 0))
        if known := [np.divide(rows[clip][:2], before[clip]) for clip in rows if clip in before]:
            keys, mains = np.transpose(known)
            print(f"\nKey poses: {geometric_mean(keys):.2f} times those in {args.counts.name}.")
            print(f"Main poses: {mains.mean():.0%} of them.")


def raw_vectors(poses, *_):
    """Takes the place of `lds.states`."""
    yield "Skipping the LDS"
    centred = poses - poses.mean(0)
    # The first columns suggest candidate frames. This rotation changes no distance.
    return centred @ np.linalg.svd(centred, full_matrices=False)[2].T


def with_and_without(paths, args):
    """Main poses from the LDS states, and from the pose vectors themselves."""
    columns = "jitter", "states", "main poses", "clean extremes on main poses", "on key poses"
    heading("Means over the clips", *columns, "clean main poses found again", "key poses")
    rows = {}
    for path in paths:
        clean, source = {}, None
        for degrees in (0, *args.noise):
            for states in ("LDS", "raw"):
                obj = takes.load(path)  # afresh, so that no analysis is reused
                source = source or Source(obj)
                add_noise(obj, math.radians(degrees))
                with patch.object(lds, "states", raw_vectors) if states == "raw" else nullcontext():
                    takes.extract(tolerance=args.tolerance)
                report = takes.report(obj)
                mains = main_frames(report)
                gaps = np.abs(clean.setdefault(states, mains)[1:-1, None] - mains).min(1)
                caught = [source.extremes_keyed(each) for each in (mains, report.key_frames)]
                again = np.mean(gaps <= SAME_POSE * frame_rate() + 1e-3)
                row = [len(mains), *(100 * s for s in (*caught, again)), len(report.key_frames)]
                rows.setdefault((f"{degrees:g}°", states), []).append(row)
    for case, figures in rows.items():
        show(*case, *np.nanmean(figures, 0))


PARTS = {"craft": craft, "lds": with_and_without}


def main():
    parser = argparse.ArgumentParser("animator.py", description=__doc__)
    add, counts = parser.add_argument, Path(__file__).with_name("first_release.tsv")
    add("folder", type=Path, help="of motion files")
    add("--clips", nargs="+", metavar="STEM", help="only these")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--tolerance", type=float, default=Options.tolerance, help="in %% of rig size")
    add("--breakdowns", default=Options.breakdowns, help="for the part craft")
    add("--counts", type=Path, default=counts, metavar="TSV", help="key poses to compare with")
    add("--noise", nargs="+", type=float, default=[1, 3], help="degrees to add to each rotation")
    args = parser.parse_args()
    paths = takes.find([args.folder], args.clips)
    for part in args.parts:
        PARTS[part](paths, args)


if __name__ == "__main__":
    main()
