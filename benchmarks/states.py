"""Measure what the LDS states add to the choice of main poses."""

from harness import heading, show  # isort: skip

import argparse
import math
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import takes
from craft import Source, frame_rate
from rigs import add_noise

from keypose.core import lds
from keypose.core.options import Options

SAME_POSE = 0.05  # seconds


def main_frames(report):
    return np.array([pose.frame for pose in report.main_poses])


def raw_vectors(poses, *_):
    """Takes the place of `lds.states`."""
    yield "Skipping the LDS"
    centred = poses - poses.mean(0)
    # The first columns suggest candidate frames. This rotation changes no distance.
    return centred @ np.linalg.svd(centred, full_matrices=False)[2].T


def with_and_without(paths, args):
    """Main poses from the LDS states, and from the pose vectors themselves."""
    columns = "jitter", "states", "main poses", "clean extremes on main poses", "on keyed frames"
    heading("Means over the clips", *columns, "clean main poses found again", "keyed frames")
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
                caught = [source.extremes_keyed(each) for each in (mains, report.keyed_frames)]
                again = np.mean(gaps <= SAME_POSE * frame_rate() + 1e-3)
                row = [len(mains), *(100 * s for s in (*caught, again)), len(report.keyed_frames)]
                rows.setdefault((f"{degrees:g}°", states), []).append(row)
    for case, figures in rows.items():
        show(*case, *np.nanmean(figures, 0))


def main():
    parser = argparse.ArgumentParser("states.py", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="of motion files")
    add("--clips", nargs="+", metavar="STEM", help="only these")
    add("--tolerance", type=float, default=Options.tolerance, help="in %% of rig size")
    add("--noise", nargs="+", type=float, default=[1, 3], help="degrees to add to each rotation")
    args = parser.parse_args()
    with_and_without(takes.find([args.folder], args.clips), args)


if __name__ == "__main__":
    main()
