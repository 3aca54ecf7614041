"""The default click on rigs with constraints and meshes, beside the plain skeleton. In seconds."""

from harness import heading, show  # isort: skip

import argparse
import re
import time
from functools import partial

import addon_utils
import bpy
import numpy as np
import rigs
import takes
from motions import wander

from keypose.core.options import Options
from keypose.scene import extraction, results
from keypose.scene.actions import playing

VERTICES = 100_000
FINGERS = r"(f_\w+|thumb)\.0[123]\.[LR]"
REPEATS = 3


def tentacles(constrained):
    """600 bones in chains of six, 480 frames. The constraint is on the sixth."""
    rng, frames = np.random.default_rng(0), np.arange(480)
    bones = {"b0": (None, (0, 0, 0), np.array([0, 0, 0.1]))}
    for number in range(1, 600):
        parent = f"b{number - 1 if number % 6 else rng.integers(min(number, 12))}"
        head = bones[parent][2]
        bones[f"b{number}"] = parent, head, head + rng.normal(0, 0.05, 3) + (0, 0, 0.03)
    obj = rigs.armature(bones, mode="XYZ")
    for bone in obj.pose.bones:
        waves = [np.sin(frames / rng.uniform(12, 40) + rng.uniform(0, 6)) for _ in range(3)]
        rigs.key(bone, "rotation_euler", frames + 1, 0.2 * np.transpose(waves))
    if constrained:
        constrained(obj.pose.bones["b5"])
    return obj


def idle_limit(bone):
    bone.constraints.new("LIMIT_ROTATION")


def biting_limit(bone):
    limit = bone.constraints.new("LIMIT_ROTATION")
    limit.owner_space, limit.use_limit_x, limit.min_x, limit.max_x = "LOCAL", True, -0.1, 0.1


def tracking(bone):
    track = bone.constraints.new("DAMPED_TRACK")
    track.target = bpy.data.objects.new("Target", None)
    track.target.location = 1, 1, 2
    bpy.context.scene.collection.objects.link(track.target)


def baked_rigify():
    """Every bone has keys for its location, rotation and scale, and keeps its constraints."""
    obj = rigs.rigify(range(1, 122))
    bpy.ops.nla.bake(frame_start=1, frame_end=121, only_selected=False, visual_keying=True)
    return obj


def shaken_rigify():
    return rigs.animate(rigs._generated_rigify(), range(1, 122), swing=0.1)


def skeleton():
    return rigs.animate(rigs.armature(rigs.humanoid(fingers=True)), range(480))


def controls():
    return rigs.rigify(range(480))


def whole_rigify():
    """The human with fingers and a face, 240 frames, on the controls of all three."""
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    obj, frames, rng = bpy.context.object, range(240), np.random.default_rng(0)
    fingers = [bone.name for bone in obj.pose.bones if re.fullmatch(FINGERS, bone.name)]
    turned = ["torso", "chest", "hips", "head", "jaw_master", "hand_ik.L", "hand_ik.R", *fingers]
    rigs.animate(obj, frames, swing=0.2, bones=turned)
    moved = {"torso": (0, 0, -0.2), "foot_ik.L": (0, 0, 0.1), "hand_ik.R": (0.2, -0.2, 0)}
    for name, offset in moved.items():
        rigs.key(obj.pose.bones[name], "location", frames, wander(rng, len(frames), 0.05) + offset)
    return obj


def skinned(make):
    """Each vertex lies near a deforming bone, and shares its weight with that one's parent."""
    obj, rng = make(), np.random.default_rng(0)
    bones = [bone for bone in obj.data.bones if bone.use_deform]
    each = VERTICES // len(bones) + 1
    girths = np.repeat([min(bone.length / 3, 0.1) for bone in bones], each)[:, None]
    spines = np.concatenate([np.linspace(b.head_local, b.tail_local, each) for b in bones])
    mesh = rigs.cloud([])
    points = spines + girths * rng.uniform(-1, 1, spines.shape)
    mesh.data.from_pydata(
        points.tolist(), [], (np.arange(len(points) - 2)[:, None] + (0, 1, 2)).tolist()
    )
    groups = {bone: mesh.vertex_groups.new(name=bone.name) for bone in bones}
    for number, bone in enumerate(bones):
        bands = np.array_split(number * each + np.arange(each), 10)
        for band, weight in zip(bands, np.linspace(0.5, 1.4, 10).clip(max=1), strict=True):
            groups[bone].add(band.tolist(), weight, "ADD")
            groups.get(bone.parent, groups[bone]).add(band.tolist(), 1 - weight, "ADD")
    mesh.parent = obj
    mesh.modifiers.new("Armature", "ARMATURE").object = obj
    return obj


# Each case's rig, and the case that it is compared with.
CASES = {
    "plain": (partial(tentacles, None), None),
    "idle-limit": (partial(tentacles, idle_limit), "plain"),
    "limit": (partial(tentacles, biting_limit), "plain"),
    "track": (partial(tentacles, tracking), "plain"),
    "skeleton": (skeleton, None),
    "skinned": (partial(skinned, skeleton), "skeleton"),
    "rigify": (controls, None),
    "rigify-skinned": (partial(skinned, controls), "rigify"),
    "human": (whole_rigify, None),
    "human-skinned": (partial(skinned, whole_rigify), "human"),
    "rigify-baked": (baked_rigify, None),
    "rigify-shaken": (shaken_rigify, None),
}


def click(obj, source, clock):
    """The time of each step, on a new copy, so that nothing that is remembered can help."""
    playing.assign(obj, source.copy())
    bpy.context.view_layer.update()
    return np.diff([clock(), *(clock() for _ in extraction.extract(obj, Options())), clock()])


def main():
    parser = argparse.ArgumentParser("real_rigs.py", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="default: all")
    parser.add_argument("--repeats", type=int, default=REPEATS, help="the quickest one counts")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    args = parser.parse_args()
    clock, times = time.process_time if args.cpu else time.perf_counter, {}
    takes.warm_up()
    columns = "key poses", "worst error, %", "time", "times the plain rig", "longest step"
    heading("Real rigs", "case", "bones", "samples", *columns, "last step")
    for name in args.cases:
        takes.clear()
        make, plain = CASES[name]
        with takes.quietly():
            obj = make()
        source = playing.current(obj)
        steps = min((click(obj, source, clock) for _ in range(args.repeats)), key=sum)
        report, times[name] = results.report_of(playing.current(obj)), steps.sum()
        ratio = times[name] / times[plain] if plain in times else ""
        figures = len(report.key_frames), report.worst_error, times[name], ratio
        show(name, len(obj.pose.bones), report.samples, *figures, steps[:-1].max(), steps[-1])


if __name__ == "__main__":
    main()
