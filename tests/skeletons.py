"""Rigs and motions for the core, from bones as {name: (parent, head, tail)}, without Blender."""

import gaits
import numpy as np

from keypose.core.model.motion import Motion
from keypose.core.model.rig import Rig

SIZE = 1.75


def chain(parent, names, *points):
    joints = zip(names, [parent, *names], points, points[1:], strict=False)
    return {name: (above, head, tail) for name, above, head, tail in joints}


def biped():
    spine = [(0, 0, z) for z in (0.95, 1.1, 1.45, 1.55, 1.75)]
    bones = chain(None, ["Hips", "Chest", "Neck", "Head"], *spine)
    for side, x in (("L", 1), ("R", -1)):
        leg = (0.1, 0, 0.95), (0.1, -0.04, 0.5), (0.1, 0, 0.08), (0.1, -0.18, 0)
        arm = (0.18, 0, 1.45), (0.2, 0.03, 1.18), (0.2, 0, 0.92), (0.2, 0, 0.84)
        for parent, names, path in (
            ("Hips", "Thigh Shin Foot", leg),
            ("Chest", "Arm Forearm Hand", arm),
        ):
            names = [f"{name}.{side}" for name in names.split()]  # noqa: PLW2901
            bones |= chain(parent, names, *np.array(path) * (x, 1, 1))
    return bones


def rig_of(bones):
    """The rig, whose bones all have the world's axes, and its (J, 2, 3) ends in rig sizes."""

    def depth(name):
        return 0 if name is None else 1 + depth(bones[name][0])

    names = [None, *sorted(bones, key=depth)]
    parents = np.array([-1, *(names.index(bones[name][0]) for name in names[1:])])
    ends = np.array([np.zeros((2, 3)), *(bones[name][1:] for name in names[1:])], float)
    count, offsets = len(names), np.tile(np.eye(4), (len(names), 1, 1))
    offsets[1:, :3, 3] = ends[1:, 0] - ends[parents[1:], 0]
    still = np.zeros((10, count), np.float32)
    still[7:] = 1
    rig = Rig(
        names=["Rig", *names[1:]],
        parents=parents,
        offsets=offsets,
        tails=ends[:, 1] - ends[:, 0],
        modes=["XYZ"] * count,
        still=still,
        measured=parents >= 0,
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        size=SIZE,
    )
    return rig, ends / SIZE


def moving(paths, fps):
    """The biped from frame 0, with a (T, 3) location for each bone that is named."""
    rig, _ = rig_of(biped())
    values = np.concatenate([path.T for path in paths.values()]).astype(np.float32)
    joints = np.repeat([rig.names.index(name) for name in paths], 3)
    times, components = np.arange(values.shape[1], dtype=float), np.tile(range(3), len(paths))
    samples, free = np.ones(len(times), bool), np.ones(len(values), bool)
    return Motion(rig, times, samples, joints, components, values, free, fps=fps)


def walk(duration, rate, fps=None, rise=0.0, in_place=False, slide=0.0, jitter=0.0):
    """`slide` is the share of its travel by which the whole figure glides as well."""
    seconds, rng = np.arange(round(duration * rate) + 1) / rate, np.random.default_rng(0)
    hips = gaits.hips(seconds, rise)
    paths = {"Hips": hips * (1, 0 if in_place else 1 + slide, 1)}
    for side, phase in gaits.PHASES.items():
        half = (gaits.foot(seconds, phase, rise) - hips) / 2
        paths |= {f"Shin.{side}": half, f"Foot.{side}": half + rng.normal(0, jitter, half.shape)}
        swing = np.cos(2 * np.pi * (seconds / gaits.CYCLE - phase))
        paths[f"Hand.{side}"] = np.outer(swing, (0, 0.2, 0))
    return moving(paths, fps or rate)
