"""Takes of several activities with known boundaries, as turns of a biped's bones."""

import numpy as np

BLEND = 0.4  # seconds
LIMBS = [f"{name}.{side}" for name in ("Thigh", "Shin", "Arm", "Forearm") for side in "LR"]
BONES = ["Hips", "Chest", *LIMBS]
X, Y, Z = range(3)


def _activity(name, seconds):
    """Euler angles by bone and axis, and the speed forwards."""
    wave = np.sin(2 * np.pi * seconds / {"walk": 1.1, "squat": 1.6}.get(name, 0.8))
    turns = {("Forearm.L", X): -0.3, ("Forearm.R", X): -0.3}
    if name == "walk":
        turns |= {("Thigh.L", X): 0.5 * wave, ("Thigh.R", X): -0.5 * wave}
        turns |= {("Arm.L", X): -0.4 * wave, ("Arm.R", X): 0.4 * wave}
    if name == "squat":
        turns |= {(f"Thigh.{side}", X): -0.7 * (1 + wave) for side in "LR"}
        turns |= {(f"Shin.{side}", X): 0.9 * (1 + wave) for side in "LR"}
    if name == "wave":
        turns |= {("Arm.L", Y): -2.4 + 0.5 * wave, ("Chest", Y): 0.2 * wave}
    if name == "t":
        turns = {("Arm.L", Y): -np.pi / 2, ("Arm.R", Y): np.pi / 2}
    if name == "a":
        turns = {("Arm.L", Y): -np.pi / 4, ("Arm.R", Y): np.pi / 4}
    if name == "flap":
        turns = {("Arm.L", Y): -np.pi / 2 - 0.3 * wave, ("Arm.R", Y): np.pi / 2 + 0.3 * wave}
    if name == "bend":
        turns |= {("Chest", X): 1.1 + 0.15 * wave, ("Arm.R", X): -1.2 + 0.4 * wave}
    return turns, 1.2 * (name == "walk")


def routine(plan, fps, seed=0):
    """For (activity, seconds) pairs: (bones, T, 3) Euler angles and the hips' (T, 3) path.

    The figure turns as it goes, and its pace wavers.
    """
    rng, ends = np.random.default_rng(seed), np.cumsum([0, *(length for _, length in plan)])
    seconds = np.arange(round(ends[-1] * fps)) / fps
    paced = seconds + 0.1 * np.sin(seconds + rng.uniform(0, 6))
    turns, speed = np.zeros((len(BONES), len(seconds), 3)), np.zeros(len(seconds))
    edges = [-np.inf, *ends[1:-1], np.inf]
    for (name, _), start, end in zip(plan, edges, edges[1:], strict=False):
        share = (np.minimum(seconds - start, end - seconds) / BLEND + 0.5).clip(0, 1)
        angles, forwards = _activity(name, paced + rng.uniform(0, 2))
        speed += share * forwards
        for (bone, axis), angle in angles.items():
            turns[BONES.index(bone), :, axis] += share * angle
    heading = turns[0, :, Z] = np.cumsum(0.3 * speed) / fps + rng.uniform(0, 6)
    steps = np.column_stack([np.sin(heading), -np.cos(heading), 0 * heading]) * speed[:, None]
    return turns, np.cumsum(steps, 0) / fps + (2, 1, 0)


def boundaries(plan):
    return np.cumsum([length for _, length in plan])[:-1]


def performer(plan, fps=24):
    """The routine on a new armature in Blender, from frame 1."""
    import rigs
    from skeletons import biped

    # Bones that point along Y have the world's axes.
    bones = {
        name: (above, head, np.add(head, (0, 0.05, 0)))
        for name, (above, head, _) in biped().items()
    }
    obj, (turns, path) = rigs.armature(bones, mode="XYZ"), routine(plan, fps)
    frames = np.arange(len(path)) + 1
    rigs.key(obj.pose.bones["Hips"], "location", frames, path)
    for name, own in zip(BONES, turns, strict=True):
        rigs.key(obj.pose.bones[name], "rotation_euler", frames, own)
    return obj
