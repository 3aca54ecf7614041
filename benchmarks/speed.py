"""Time Keypose beside its peers, on long takes, and in its slow corners. Times are in seconds.

The rows that measure memory need Linux.
"""

from harness import CHECKOUT, blender_arguments, heading, show, timed  # isort: skip

import argparse
import json
import subprocess
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import bpy
import decimate
import numpy as np
import rigs
import ruptures
import takes
from paper import SETTINGS
from playback import curves_of, samples
from pykalman import KalmanFilter
from sample_motion import write_sample

from keypose.core import lds, pipeline, segmentation
from keypose.core.model.sensitivity import sensitivities
from keypose.core.options import Options
from keypose.core.stages.choose import choose
from keypose.core.steps import finish
from keypose.core.summary.pose_vectors import pose_vectors
from keypose.scene import extraction, files, gltf
from keypose.scene.actions import playing

HERE = CHECKOUT / "benchmarks"
PAPER_FRAMES = {"backflip": 280, "jump": 313, "run": 250}
REPEATS = 3


def typical(work, *args, **options):
    return median(timed(work, *args, **options) for _ in range(REPEATS))


def blender(*arguments):
    subprocess.run([bpy.app.binary_path, *arguments], check=True, stdout=subprocess.DEVNULL)


def answer_of(*arguments):
    """Run a script in a fresh Blender. It writes JSON to the path that is its last argument."""
    with TemporaryDirectory() as folder:
        blender(*arguments, path := Path(folder, "answer.json"))
        return json.loads(path.read_text(encoding="utf-8"))


def click(args):
    """The whole default click against Decimate keeping 10 %"""
    yield "clip", "samples", "key poses", "Keypose", "Decimate", "times faster"
    ratios = []
    for path in takes.find(args.folders, args.clips) if args.folders else [sample(args.scratch)]:
        obj = takes.load(path)
        count, source = len(samples(curves_of(obj))), playing.current(obj)
        theirs = decimate.by_ratio(obj, 0.1)
        ours = median(first_click(obj, source) for _ in range(REPEATS))
        ratios.append(theirs / ours)
        yield path.stem, count, len(takes.report(obj).key_frames), ours, theirs, ratios[-1]
    yield "geometric mean", "", "", "", "", geometric_mean(ratios)


def first_click(obj, source):
    """On a new copy, so that nothing that is remembered about the source can help."""
    playing.assign(obj, source.copy())
    return timed(takes.extract)


def sample(folder):
    write_sample(path := folder / "sample.bvh")
    return path


def summary(args):
    """Summary at the paper's sizes, against pykalman and ruptures with as many rounds of EM"""
    yield "frames", "states", "key poses", "Keypose", "pykalman", "ruptures", "times faster"
    for name, options in SETTINGS.items():
        obj = rigs.animate(rigs.armature(rigs.humanoid()), range(PAPER_FRAMES[name]))
        motion = finish(extraction.read(obj, options))
        ours = typical(summarise, motion, options)
        vectors = finish(pose_vectors(motion, sensitivities(motion)))
        model = KalmanFilter(n_dim_state=options.state_dim, n_dim_obs=vectors.shape[1])
        learning = timed(model.em, vectors, n_iter=lds.ROUNDS, em_vars="all")
        points = segmentation.features(model.smooth(vectors)[0], options.velocity_weight)
        search = ruptures.Dynp("l2", min_size=options.min_length, jump=1).fit(points)
        segmenting = timed(search.predict, options.count - 2)
        sizes = len(vectors), options.state_dim, options.count
        yield *sizes, ours, learning, segmenting, (learning + segmenting) / ours


def summarise(motion, options):
    finish(choose(finish(pipeline.study(motion, options)), options))


def optimum(args):
    """Summary's approximation for long takes, on one that alternates between calm and lively"""
    yield "frames", "key poses", "time", "time of the optimum", "cost above the optimum, %"
    frames = args.scaled(20_000)
    obj = takes.generated(frames, 10)
    motion = finish(extraction.read(obj, Options()))
    vectors = finish(pose_vectors(motion, sensitivities(motion)))
    vectors *= 1.1 + np.sin(np.linspace(0, 3 * np.pi, frames))[:, None]
    points = segmentation.features(finish(lds.states(vectors, 10)), Options.velocity_weight)
    for count in (max(frames // 400, 2), frames // 40, frames // 10):
        quick = segmented(points, count)
        with playing.changed(segmentation, EXACT_FRAMES=frames):
            exact = segmented(points, count)
        yield frames, count, quick[0], exact[0], 100 * (quick[1] / exact[1] - 1)


def segmented(points, count):
    """The time of a segmentation, and its cost."""
    found = []
    seconds = timed(lambda: found.extend(finish(segmentation.key_rows(points, count))))
    parts = np.split(points, np.add(found[1:-1], 1))
    return seconds, sum(part.var(0).sum() * len(part) for part in parts)


def long_take(frames, bones, method):
    return answer_of(*blender_arguments(HERE / "long_take.py", frames, bones, method))


def scaling(args):
    """Ten times the frames, on 20 bones"""
    yield "method", "frames", "time", "MB above the scene", "key poses"
    for method in ("PLAYBACK", "SUMMARY"):
        found = []
        for frames in (args.scaled(9_000), args.scaled(90_000)):
            found.append(long_take(frames, 20, method))
            yield method, frames, *found[-1]
        yield method, "ratio", *np.divide(found[1], found[0])


def memory(args):
    """The default click on a very long take of 60 bones"""
    yield "frames", "time", "MB above the scene", "key poses"
    yield args.scaled(100_000), *long_take(args.scaled(100_000), 60, "PLAYBACK")


def batch(args):
    """Batch, on excerpts of 150 frames"""
    yield "clips", "one job", "two jobs", "times faster"
    header, _, rest = sample(args.scratch).read_text(encoding="utf-8").partition("Frames:")
    _, frame_time, *rows = rest.splitlines()
    (library := args.scratch / "library").mkdir()
    for start in range(count := args.scaled(200)):
        lines = [f"{header}Frames: 150", frame_time, *rows[start : start + 150], ""]
        (library / f"{start}.bvh").write_text("\n".join(lines), encoding="utf-8")
    command = ["-b", "--factory-startup", "--python", CHECKOUT / "batch.py", "--", library]
    one, two = (timed(blender, *command, "--out", args.scratch / n, "--jobs", n) for n in "12")
    yield count, one, two, one / two


def startup(args):
    """In a fresh Blender"""
    yield "enabling", "first click", "second click"
    takes.load(sample(args.scratch))
    with takes.quietly():
        files.save(path := args.scratch / "sample.blend")
    script = ["--python-exit-code", "1", "--python", HERE / "startup.py", "--"]
    runs = [answer_of("-b", "--factory-startup", path, *script) for _ in range(REPEATS)]
    yield tuple(np.median(np.diff(runs), axis=0))


def corner(what, obj, **options):
    seconds, report = timed(takes.extract, **options), takes.report(obj)
    return what, report.samples, len(report.key_frames), report.worst_error, seconds


CORNER = "case", "samples", "key poses", "worst error, %", "time"


def bones(args):
    """A large rig"""
    yield CORNER
    yield corner("300 bones", takes.generated(args.scaled(1000), 300))


def rigify(args):
    """Constraints, IK and drivers"""
    yield CORNER
    with takes.quietly():
        obj = rigs.rigify(range(args.scaled(480)))
    yield corner("Rigify", obj)


def tight(args):
    """Very tight tolerances"""
    yield CORNER
    for tolerance in (0.1, 0.01, 0.001):
        yield corner(f"{tolerance} %", takes.load(sample(args.scratch)), tolerance=tolerance)


def counts(args):
    """Large counts, on 30 bones"""
    yield CORNER
    frames = args.scaled(4000)
    for method in ("PLAYBACK", "SUMMARY"):
        for count in (frames // 8, frames // 2):
            yield corner(
                method, takes.generated(frames, 30), method=method, target="COUNT", count=count
            )


def saving(args):
    """Saving and export, on 60 bones"""
    yield "frames", "save the source", "extract", "save with the result", "export glTF"
    frames, path = args.scaled(4000), args.scratch / "take.blend"
    obj = takes.generated(frames, 60)
    with takes.quietly():
        times = [timed(files.save, path), timed(takes.extract), timed(files.save, path)]
        times.append(timed(finish, gltf.export(obj, path.with_suffix(".glb"), Options())))
    yield frames, *times


TABLE = click, summary, optimum, scaling, memory, batch, startup
ROWS = {row.__name__: row for row in (*TABLE, bones, rigify, tight, counts, saving)}


def main():
    parser = argparse.ArgumentParser("speed.py", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, help="of clips for the click; default: a generated clip")
    add("--clips", nargs="+", metavar="STEM", help="only these")
    add("--rows", nargs="+", choices=ROWS, default=ROWS, help="default: all")
    add("--size", type=float, default=1, help="a factor for generated takes and libraries")
    args = parser.parse_args()
    args.scaled = lambda count: max(round(count * args.size), 2)
    takes.warm_up()
    for row in map(ROWS.get, args.rows):
        takes.clear()
        with TemporaryDirectory() as folder:
            args.scratch = Path(folder)
            lines = row(args)
            heading(row.__doc__, *next(lines))
            for cells in lines:
                show(*cells)


if __name__ == "__main__":
    main()
