"""Measure Lock Feet on captures whose travel is scaled, by Blender's own playback."""

from harness import heading, show  # isort: skip

import argparse
import time
from pathlib import Path

import bpy
import numpy as np
from playback import Recording, curves_of, samples

import keypose
from keypose.scene import files

HELD = 0.1  # percent of rig size


def scale_travel(obj, factor):
    """Along the ground, for the bones without a parent."""
    for bone in (each for each in obj.pose.bones if not each.parent):
        curves = [curves_of(obj).find(bone.path_from_id("location"), index=i) for i in range(3)]
        if all(curves):
            axes = np.array((obj.matrix_world @ bone.bone.matrix_local).to_3x3())
            path = np.array([[key.co.y for key in curve.keyframe_points] for curve in curves])
            scaled = np.linalg.solve(axes, np.diag((factor, factor, 1)) @ axes @ path)
            for curve, values in zip(curves, scaled, strict=True):
                for key, value in zip(curve.keyframe_points, values, strict=True):
                    key.co.y = value


def slides(obj, source, points, report):
    """For each contact: the diagonal of the box around the foot's stillest head or tail."""
    found = []
    for contact in report.contacts:
        foot = obj.pose.bones[contact.name]
        names = [bone.name for bone in (foot, *foot.children_recursive)]
        bones = [source.bones.index(name) for name in names if name in source.bones]
        during = points[(source.frames >= contact.start) & (source.frames <= contact.end)]
        found.append(np.linalg.norm(np.ptp(during[:, bones, :2], axis=0), axis=-1).min())
    return np.array(found)


def timed_extract(obj, **options):
    start = time.process_time()
    return keypose.extract(obj, **options), time.process_time() - start


def measure(path, factor, denoise):
    bpy.ops.wm.read_homefile(use_empty=True)
    files.load(path)
    [obj] = [each for each in bpy.data.objects if each.pose]
    scale_travel(obj, factor)
    source = Recording(obj, samples(curves_of(obj)), halfway=False)
    plain, before = timed_extract(obj, denoise=denoise)
    report, after = timed_extract(obj, denoise=denoise, lock_feet=True)
    raw, left = (slides(obj, source, each, report) for each in (source.points, source.play()))
    counts = f"{len(plain.key_frames)} to {len(report.key_frames)}"
    held = f"{(left < HELD).sum()} of {len(left)}"
    show(path.stem, factor, float(np.median(raw)), held, counts, after / before)
    return left


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("clips", nargs="+", type=Path)
parser.add_argument("--travel", nargs="+", type=float, default=[0.8, 1.25])
parser.add_argument("--denoise", action="store_true")
given = parser.parse_args()
heading("Lock Feet", "Clip", "Travel", "Median slide, %", "Held", "Key poses", "Time, times")
every = np.concatenate([measure(c, k, given.denoise) for c in given.clips for k in given.travel])
print(f"\n{(every < HELD).sum()} of {len(every)} contacts slide under {HELD} %")
