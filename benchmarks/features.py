"""Every feature in a script and in batch: on a short capture, a long one and Rigify. In seconds.

The capture is played forwards and backwards until it is long enough.
`interface.py` times the panel.
"""

from harness import CHECKOUT, heading, show, timed  # isort: skip

import argparse
import subprocess
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import addon_utils
import bpy
import rigs
import takes
from playback import curves_of

ops = bpy.ops.keypose
SIZES = 600, 3000
REFUSED = "refused"


def lengthened(clip, frames, folder):
    header, _, rest = clip.read_text(encoding="utf-8").partition("Frames:")
    _, frame_time, *rows = rest.strip().splitlines()
    rows = islice(cycle(rows[1:] + rows[-2:1:-1]), frames)  # the first may be a T-pose
    path = folder / f"{frames}.bvh"
    path.write_text("\n".join([f"{header}Frames: {frames}", frame_time, *rows, ""]), "utf-8")
    return path


def onto_rigify(capture):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    return partial(ops.retarget, capture=capture.name)


def onto_skeleton(capture):
    rigs.activate(rigs.armature(rigs.humanoid()))
    return partial(ops.retarget, capture=capture.name)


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


def slide(obj):
    return partial(ops.slide_pose, frame=middle(obj), to=middle(obj) + 0.5)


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
        "Keep Turn": {"loop": True, "keep_turn": True, "root_motion": "EXTRACT"},
    }
    plain, layered = {}, {"output": "LAYERS"}
    return {
        **{name: (None, lambda _, o=own: partial(ops.extract, **o)) for name, own in calls.items()},
        "Retarget": (None, onto_skeleton),
        "Find Activities": (None, lambda _: ops.find_activities),
        "Split": (None, split),
        "Show Source": (plain, lambda _: ops.switch),
        "Add Pose": (plain, lambda obj: partial(ops.add_pose, frame=middle(obj) + 0.5)),
        "Move Keys Only": (plain, slide),
        "Insert Time": (plain, lambda obj: partial(ops.insert_time, frame=middle(obj), frames=5)),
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
    """The extraction that comes `first` is made once, and saved for the next feature."""
    source = path.with_suffix(".blend")
    start = (
        source if first is None else source.with_stem("_".join([path.stem, *first.values(), ""]))
    )
    with takes.quietly():
        bpy.ops.wm.open_mainfile(filepath=str(start if start.exists() else source))
        bpy.ops.preferences.addon_enable(module="io_scene_fbx")
        if not start.exists():
            ops.extract(**first)
            bpy.ops.wm.save_as_mainfile(filepath=str(start))
        try:
            return timed(make(bpy.context.object))
        except RuntimeError as error:  # such as a loop, where nothing repeats
            if "Traceback" in str(error):
                raise
            return REFUSED


def on_rigify(path):
    """The time to retarget onto Rigify. Saves the character alone, playing its dense source."""
    capture = takes.load(path)
    with takes.quietly():
        seconds = timed(onto_rigify(capture))
        result = bpy.context.object.animation_data.action
        ops.switch()
        bpy.data.actions.remove(result)
        bpy.data.objects.remove(capture)
        bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    return seconds


def in_batch(path, *flags):
    start = [bpy.app.binary_path, "-b", "--factory-startup", "--python", CHECKOUT / "batch.py"]
    command = [*start, "--", path, "--out", path.parent / "out", "--force", *flags]
    return timed(subprocess.run, command, check=True, capture_output=True)


parser = argparse.ArgumentParser("features.py", description=__doc__)
parser.add_argument("clip", type=Path, help="a BVH file")
parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="in frames")
parser.add_argument("--rigify", type=int, default=240, help="the frames on Rigify")
parser.add_argument("--only", nargs="+", help="the names of some features")
given = parser.parse_args()
with TemporaryDirectory() as scratch:
    takes.warm_up()
    paths = [lengthened(given.clip, frames, Path(scratch)) for frames in given.sizes]
    heading("Features", "Frames", *given.sizes, f"Rigify, {given.rigify}")
    opening = []
    for path in paths:
        opening += [timed(takes.load, path)]
        bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    show("Open the file", *opening, "")
    rigify = lengthened(given.clip, given.rigify, Path(scratch))
    retargeting = on_rigify(rigify)
    for name, feature in features(scratch).items():
        if not given.only or name in given.only:
            seconds = [in_script(path, *feature) for path in paths]
            show(name, *seconds, retargeting if name == "Retarget" else in_script(rigify, *feature))
    if not given.only or "Batch" in given.only:
        onto = "--onto", rigify.with_suffix(".blend")
        show("Batch", *(in_batch(path) for path in paths), in_batch(rigify, *onto))
        flags = "--denoise", "--split", "--format", "glb"
        show(" ".join(("Batch", *flags)), in_batch(paths[0], *flags), *[""] * len(paths))
