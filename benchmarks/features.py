"""Every feature on a small capture, a large one and ten times that. In seconds.

The capture is played forwards and backwards until it is long enough.
"""

from harness import CHECKOUT, heading, show, timed  # isort: skip

import argparse
import subprocess
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import takes
from playback import curves_of

ops = bpy.ops.keypose
SIZES = 600, 3000, 30_000


def lengthened(clip, frames, folder):
    header, _, rest = clip.read_text(encoding="utf-8").partition("Frames:")
    _, frame_time, *rows = rest.strip().splitlines()
    rows = islice(cycle(rows[1:] + rows[-2:1:-1]), frames)  # the first may be a T-pose
    path = folder / f"{frames}.bvh"
    path.write_text("\n".join([f"{header}Frames: {frames}", frame_time, *rows, ""]), "utf-8")
    return path


def middle(obj):
    frames = takes.report(obj).key_frames
    return frames[len(frames) // 2]


def crouch(obj):
    height = [curve for curve in curves_of(obj) if curve.data_path.endswith("location")][1]
    for key in height.keyframe_points:
        key.co_ui.y -= 0.02 * takes.report(obj).rig_size
    return ops.hold_contacts


def retime(obj):
    return partial(ops.retime_pose, frame=middle(obj), to=middle(obj) + 1)


def drag(obj):
    """One step of a drag of all keys but the first, up to the update that shows it."""

    def move():
        for curve in curves_of(obj):
            for key in curve.keyframe_points[1:]:
                key.co_ui.x += 1

    move()
    bpy.context.view_layer.update()
    move()
    return bpy.context.view_layer.update


def split(_obj):
    ops.find_activities()
    return ops.split


def features(folder):
    """By name: the extraction that comes first, if any, and what gives the call to time."""
    calls = {
        "Extract": {},
        "By count": {"target": "COUNT", "count": 30},
        "Summary": {"method": "SUMMARY", "count": 30},
        "Layers": {"output": "LAYERS"},
        "Noisy Capture": {"denoise": True},
        "Lock Feet": {"lock_feet": True},
        "Loop": {"loop": True},
        "Root motion": {"root_motion": "EXTRACT"},
    }
    plain, layered = {}, {"output": "LAYERS"}
    return {
        **{name: (None, lambda _, o=own: partial(ops.extract, **o)) for name, own in calls.items()},
        "Find Activities": (None, lambda _: ops.find_activities),
        "Split": (None, split),
        "Show Source": (plain, lambda _: ops.switch),
        "Remove Pose": (plain, lambda obj: partial(ops.remove_pose, frame=middle(obj))),
        "Retime Pose": (plain, retime),
        "Retime Pose, Layers": (layered, retime),
        "Follow a key drag": (plain, drag),
        "Follow a key drag, Layers": (layered, drag),
        "Hold Contacts": (plain, crouch),
        "Hold Contacts, Layers": (layered, crouch),
        "Flatten": (layered, lambda _: ops.flatten),
        "Export glTF": (plain, lambda _: partial(ops.export_gltf, filepath=f"{folder}/a.glb")),
        "Export FBX": (plain, lambda _: partial(ops.export_fbx, filepath=f"{folder}/a.fbx")),
        "Storyboard": (plain, lambda _: partial(ops.save_storyboard, filepath=f"{folder}/a.png")),
    }


def in_script(path, first, make):
    bpy.ops.wm.open_mainfile(filepath=str(path.with_suffix(".blend")))
    bpy.ops.preferences.addon_enable(module="io_scene_fbx")
    with takes.quietly():
        if first is not None:
            ops.extract(**first)
        return timed(make(bpy.context.object))


def in_batch(path, *flags):
    start = [bpy.app.binary_path, "-b", "--factory-startup", "--python", CHECKOUT / "batch.py"]
    command = [*start, "--", path, "--out", path.parent / "out", "--force", *flags]
    return timed(subprocess.run, command, check=True, capture_output=True)


parser = argparse.ArgumentParser("features.py", description=__doc__)
parser.add_argument("clip", type=Path, help="a BVH file")
parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="in frames")
parser.add_argument("--only", nargs="+", help="the names of some features")
given = parser.parse_args()
with TemporaryDirectory() as scratch:
    takes.warm_up()
    paths = [lengthened(given.clip, frames, Path(scratch)) for frames in given.sizes]
    heading("Features", "Frames", *given.sizes)
    opening = []
    for path in paths:
        opening += [timed(takes.load, path)]
        bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    show("Open the file", *opening)
    for name, feature in features(scratch).items():
        if not given.only or name in given.only:
            show(name, *(in_script(path, *feature) for path in paths))
    for flags in () if given.only else ((), ("--denoise", "--split", "--format", "glb")):
        show(" ".join(("Batch", *flags)), *(in_batch(path, *flags) for path in paths))
