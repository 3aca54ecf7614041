"""A walk, a jump and a backflip, made by code so that the project needs no capture of its own.

Lengths are metres, times seconds and angles degrees. Y is up and the figure faces +Z, so a
positive turn about X tips it forward.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

FPS = 60
GRAVITY = 9.81
THIGH, SHIN, ANKLE_HEIGHT = 0.43, 0.42, 0.08
BALL, HEEL = np.array([0, -0.06, 0.14]), np.array([0, -ANKLE_HEIGHT, -0.05])  # From the ankle.
SIDES = {"Left": 1, "Right": -1}

# Joint: parent, offset from it, share of the body's mass.
SKELETON: dict[str, tuple[str | None, Sequence[float], float]] = {
    "Hips": (None, (0, 0, 0), 0.10),
    "Spine": ("Hips", (0, 0.16, 0), 0.12),
    "Chest": ("Spine", (0, 0.18, 0), 0.16),
    "Neck": ("Chest", (0, 0.22, 0), 0.06),
    "Head": ("Neck", (0, 0.09, 0.01), 0.06),
}
TIPS: dict[str, Sequence[float]] = {"Head": (0, 0.17, 0)}
for _side, _x in SIDES.items():
    SKELETON |= {
        f"{_side}Shoulder": ("Chest", (0.04 * _x, 0.17, 0), 0.01),
        f"{_side}Arm": (f"{_side}Shoulder", (0.15 * _x, 0, 0), 0.02),
        f"{_side}ForeArm": (f"{_side}Arm", (0, -0.29, 0), 0.02),
        f"{_side}Hand": (f"{_side}ForeArm", (0, -0.25, 0), 0.01),
        f"{_side}UpLeg": ("Hips", (0.09 * _x, 0, 0), 0.08),
        f"{_side}Leg": (f"{_side}UpLeg", (0, -THIGH, 0), 0.07),
        f"{_side}Foot": (f"{_side}Leg", (0, -SHIN, 0), 0.03),
        f"{_side}Toe": (f"{_side}Foot", tuple(BALL), 0.01),
    }
    TIPS |= {f"{_side}Hand": (0, -0.16, 0), f"{_side}Toe": (0, 0, 0.07)}

STEP, STEP_TIME, FIRST_STRIKE, STEPS = 0.6, 0.55, 0.9, 5
STOP = STEP * STEPS  # Where the walk, the jump and the flip end, along Z.
JUMPED = STOP + 0.85
FLIPPED = JUMPED - 0.45

# The two leaps, pose by pose. Hips are left to gravity while the figure is in the air.
AIR = np.nan
# fmt: off
POSES = np.array([
    # time  hips y, z            pitch spine head  arm  elbow
    (3.70,  0.924, STOP,            2,    2,   0,    0,  12),  # Stand.
    (3.95,  0.920, STOP,            2,    0,   0,   30,  20),
    (4.35,  0.630, STOP - 0.16,    38,   18, -30,  -60,  10),  # Crouch.
    (4.60,  0.992, STOP + 0.24,    16,   -4,  -8,  135,  30),  # Take off.
    (4.85,  AIR,   AIR,             8,   14,  -6,  115,  35),
    (5.10,  0.910, JUMPED - 0.20,  12,   12,  -8,   60,  30),  # Land.
    (5.33,  0.630, JUMPED - 0.14,  34,   20, -24,   75,  25),
    (5.90,  0.924, JUMPED,          2,    2,   0,    5,  15),  # Stand.
    (6.25,  0.922, JUMPED + 0.02,   0,   -4,  -4,  110,  12),
    (6.70,  0.590, JUMPED - 0.19,  34,   16, -28,  -62,   8),  # Crouch.
    (6.95,  1.005, JUMPED + 0.04, -14,  -16, -12,  165,  15),  # Take off.
    (7.10,  AIR,   AIR,           -88,    8,  -6,  120,  40),
    (7.27,  AIR,   AIR,          -200,   42,  18,   48,  55),  # Tuck.
    (7.45,  AIR,   AIR,          -298,   34,   5,   48,  45),
    (7.65,  0.880, FLIPPED - 0.06, -325, 20, -18,   50,  25),  # Land.
    (7.88,  0.590, FLIPPED - 0.20, -322, 18, -28,   95,  20),
    (8.55,  0.924, FLIPPED,      -358,    2,   0,    8,  14),  # Stand.
    (8.80,  0.924, FLIPPED,      -358,    2,   0,    0,  12),
])
# Take-off, landing, where the feet land, and (time, y, z) of the ankles as seen from the hips.
LEAPS = [
    (4.60, 5.10, JUMPED, [(4.85, -0.56, 0.02)]),
    (6.95, 7.65, FLIPPED, [(7.10, -0.58, 0.16), (7.27, -0.22, 0.16), (7.45, -0.36, 0.26)]),
]
# fmt: on
TIME = np.arange(round(POSES[-1, 0] * FPS) + 1) / FPS
JITTER, SPIKE, SPIKES = 0.5, 25, 0.0005  # The last is the share of the angles that have one.
WALK = [(0, 1.4), *[(1.4, 2.5)] * 6, (2.5, 3.7)]
TAKE = [*WALK, *[(3.7, 5.9)] * 3, *[(5.9, 8.8)] * 2, *WALK]  # Jumps and flips between two walks.


def write_sample(path: str | Path) -> None:
    """Write the clip as a BVH file."""
    _write(path, _channels())


def write_take(path: str | Path, stretches: Sequence[tuple[float, float]] = TAKE) -> None:
    """Stretches of the clip in a row, as from a cheap suit: with jitter and spikes."""
    clip = _channels()
    rows = [clip[:1]]
    for start, end in stretches:
        part = clip[round(start * FPS) : round(end * FPS) + 1]
        gap = rows[-1][-1] - part[0]
        stays = np.append([0, 0, gap[2]], 360 * np.round(gap[3:] / 360))  # travel and whole turns
        fading = np.linspace(1, 0, len(part))[:, None] ** 4
        rows.append((part + stays + fading * (gap - stays))[1:])
    take, rng = np.concatenate(rows), np.random.default_rng(0)
    angles = take[:, 3:]
    angles += rng.normal(0, JITTER, angles.shape) + SPIKE * (rng.random(angles.shape) < SPIKES)
    _write(path, take)


def _channels() -> np.ndarray:
    """(frames, channels), in the order of a BVH file."""
    hips, rotations = _perform()
    columns = [hips]
    for joint in _descend("Hips"):
        parent = SKELETON[joint][0]
        inverse = rotations[parent].transpose(0, 2, 1) if parent else np.eye(3)
        columns.append(_euler_zyx(inverse @ rotations[joint]))
    return np.hstack(columns)


def _write(path: str | Path, channels: np.ndarray) -> None:
    header = ["HIERARCHY", *_declare("Hips"), "MOTION", f"Frames: {len(channels)}"]
    header.append(f"Frame Time: {1 / FPS:.7f}")
    np.savetxt(path, channels, fmt="%.5f", header="\n".join(header), comments="")


def _perform() -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The hips' positions (frames, 3), and each joint's world rotations (frames, 3, 3)."""
    walking = _curve([(0.1, 0), (0.7, 1), (3.2, 1), (3.8, 0)])
    phase = np.pi * (TIME - FIRST_STRIKE) / STEP_TIME  # 0 as the left heel strikes.
    swing, sway = walking * np.cos(phase), walking * np.sin(phase)
    height, along = _hip_keys()
    bob = walking * (0.031 + 0.020 * np.cos(2 * phase - 0.3))
    hips = np.stack([0.025 * sway, _curve(height) - bob, _curve(along)], axis=1)
    pitch, spine, head, arm, elbow = (_curve(POSES[:, [0, column]]) for column in range(3, 8))

    world = {"Hips": _turn(x=pitch, y=-6 * swing, z=2.5 * sway)}
    world["Spine"] = world["Hips"] @ _turn(x=spine / 2, y=5 * swing, z=-2 * sway)
    world["Chest"] = world["Spine"] @ _turn(x=spine / 2, y=6 * swing, z=-1.5 * sway)
    world["Neck"] = world["Chest"] @ _turn(x=head / 2, y=-3 * swing)
    world["Head"] = world["Neck"] @ _turn(x=head / 2, y=-2 * swing, z=sway)
    for side, x in SIDES.items():
        raised = arm - 22 * x * swing
        trailing = np.gradient(raised, TIME) / 40  # Hands lag behind the arm's swing.
        bent = elbow + walking * (10 - 10 * x * np.cos(phase - 0.5))
        shoulder = world["Chest"] @ _turn(z=x * raised**2 / 1500)
        upper = world["Chest"] @ _turn(x=-raised) @ _turn(z=x * (7 + raised**2 / 2500))
        lower = upper @ _turn(x=-bent)
        hand = lower @ _turn(x=trailing, y=-15 * x)
        names = (f"{side}{part}" for part in ("Shoulder", "Arm", "ForeArm", "Hand"))
        world.update(zip(names, (shoulder, upper, lower, hand)))
        world.update(_leg(side, hips, world["Hips"], pitch))

    balance = _centre_of_mass(world)
    for take_off, landing, *_rest in LEAPS:
        first, last = round(take_off * FPS), round(landing * FPS)
        air = slice(first, last + 1)
        centre = hips + balance
        path = np.linspace(centre[first], centre[last], last - first + 1)
        path[:, 1] += GRAVITY / 2 * (TIME[air] - take_off) * (landing - TIME[air])
        hips[air] = path - balance[air]
    return hips, world


def _hip_keys() -> tuple[list, list]:
    """Keys for the hips' height and travel, which leave and meet the ground at flying speed."""
    height = [tuple(key) for key in POSES[:, [0, 1]] if np.isfinite(key[1])]
    along = [tuple(key) for key in POSES[:, [0, 2]] if np.isfinite(key[1])]
    for take_off, landing, *_rest in LEAPS:
        up = [key[0] for key in height].index(take_off)
        rise = GRAVITY * (landing - take_off) / 2
        speed = (along[up + 1][1] - along[up][1]) / (landing - take_off)
        for index, sign in ((up, 1), (up + 1, -1)):
            height[index] += (sign * rise,)
            along[index] += (speed,)
    walk = [(FIRST_STRIKE + STEP_TIME * step, STEP * (step + 0.5)) for step in range(STEPS)]
    return height, [(0.25, 0), (0.65, 0.12), *walk, *along]


def _foot_keys(side: str) -> tuple[list, list, list]:
    """Keys for where a foot stands along Z, how far it is lifted, and its pitch."""
    place, lift, pitch = [(0.0, 0.0)], [(0.0, 0.0)], [(0.0, 0.0)]
    for step in range(side == "Right", STEPS + 1, 2):
        strike = FIRST_STRIKE + STEP_TIME * step
        leave = strike - 0.8 * STEP_TIME
        effort = 1 if 0 < step < STEPS else 0.4  # The first and last steps are half as long.
        place += [(leave, place[-1][1]), (strike, min(STEP * (step + 1), STOP))]
        lift += [(leave, 0), (leave + 0.2, 0.05), (strike, 0)]
        pitch += [(leave - 0.3, 0), (leave + 0.03, 50 * effort), (strike, -16 * effort)]
        pitch += [(strike + 0.12, 0)]
    for take_off, landing, target, _tuck in LEAPS:
        place += [(take_off, place[-1][1]), (landing, target)]
        pitch += [(take_off - 0.13, 0), (take_off + 0.03, 52), (landing, 18), (landing + 0.08, 0)]
    return place, lift, pitch


def _leg(side: str, hips: np.ndarray, pelvis: np.ndarray, lean: np.ndarray) -> dict:
    """World rotations of one leg's joints, which put its foot where the keys say."""
    place, lift, pitch = map(_curve, _foot_keys(side))
    socket = np.array(SKELETON[f"{side}UpLeg"][1])
    # The foot rolls over its ball or its heel, so the point that it stands on does not slide.
    pivot = np.where(pitch[:, None] > 0, BALL, HEEL)
    flat = np.stack([np.full_like(place, 1.1 * socket[0]), ANKLE_HEIGHT + lift, place], axis=1)
    ankle = flat + pivot - _apply(_turn(x=pitch), pivot)
    ankle = _apply(pelvis.transpose(0, 2, 1), ankle - hips)
    toe_bend = np.maximum(pitch, 0) * (1 - lift / 0.05)
    carried = np.zeros_like(TIME)
    for take_off, landing, _target, tuck in LEAPS:
        first, last = round(take_off * FPS), round(landing * FPS)
        air = slice(first, last + 1)
        keys = np.array([(take_off, *ankle[first, 1:]), *tuck, (landing, *ankle[last, 1:])])
        for axis in (1, 2):
            ankle[air, axis] = _curve(keys[:, [0, axis]])[air]
        toe_bend *= _curve([(take_off, 1), (take_off + 0.1, 0), (landing - 0.1, 0), (landing, 1)])
        carried += _curve([(take_off, 0), (take_off + 0.12, 1), (landing - 0.15, 1), (landing, 0)])

    # Two-bone IK in the pelvis's frame: aim at the ankle, then bend by the law of cosines.
    x, y, z = (ankle - socket).T
    reach = np.sqrt(x**2 + y**2 + z**2)
    aim = pelvis @ _turn(x=np.degrees(np.arctan2(-z, -y)))
    aim = aim @ _turn(z=np.degrees(np.arcsin(x / reach)))
    thigh = np.degrees(np.arccos((THIGH**2 + reach**2 - SHIN**2) / (2 * THIGH * reach)))
    shin = np.degrees(np.arccos((SHIN**2 + reach**2 - THIGH**2) / (2 * SHIN * reach)))
    # In the air the foot follows the shin, with pointed toes.
    pointed = lean + np.degrees(np.arctan2(-z, -y)) + shin + 25
    level = pitch - 360 * (lean < -180)
    pitch = level + carried * (pointed - level)
    return {
        f"{side}UpLeg": aim @ _turn(x=-thigh),
        f"{side}Leg": aim @ _turn(x=shin),
        f"{side}Foot": _turn(x=pitch),
        f"{side}Toe": _turn(x=pitch - toe_bend),
    }


def _centre_of_mass(world: dict[str, np.ndarray]) -> np.ndarray:
    """Its offset from the hips, (frames, 3)."""
    heads: dict[str, np.ndarray] = {}
    for joint, (parent, offset, _mass) in SKELETON.items():
        heads[joint] = heads[parent] + world[parent] @ offset if parent else np.zeros(3)
    weighted = (heads[joint] * mass for joint, (*_rest, mass) in SKELETON.items())
    return sum(weighted, np.zeros(3))


def _curve(keys: Sequence | np.ndarray) -> np.ndarray:
    """A smooth curve over TIME through (time, value[, slope]) keys, without overshoot."""
    times, values = np.array([key[:2] for key in keys]).T
    spans = np.diff(times)
    chords = np.diff(values) / spans
    before, after = np.append(0, chords), np.append(chords, 0)
    slopes = np.zeros_like(values)
    np.divide(2 * before * after, before + after, out=slopes, where=before * after > 0)
    slopes = np.array([key[2] if len(key) > 2 else slope for key, slope in zip(keys, slopes)])
    i = np.clip(np.searchsorted(times, TIME) - 1, 0, len(spans) - 1)
    u = np.clip((TIME - times[i]) / spans[i], 0, 1)
    bulge = (1 - u) * (slopes[i] - chords[i]) - u * (slopes[i + 1] - chords[i])
    return values[i] + spans[i] * u * (chords[i] + (1 - u) * bulge)


def _turn(
    x: np.ndarray | float = 0, y: np.ndarray | float = 0, z: np.ndarray | float = 0
) -> np.ndarray:
    """Rotations (frames, 3, 3) about X, then Y, then Z."""
    result = np.eye(3)
    for angle, (i, j) in ((x, (1, 2)), (y, (2, 0)), (z, (0, 1))):
        step = np.tile(np.eye(3), (len(TIME), 1, 1))
        step[:, i, i] = step[:, j, j] = np.cos(np.radians(angle))
        step[:, j, i] = np.sin(np.radians(angle))
        step[:, i, j] = -step[:, j, i]
        result = step @ result
    return result


def _apply(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("fij,fj->fi", rotations, vectors)


def _euler_zyx(matrices: np.ndarray) -> np.ndarray:
    """Continuous Z, Y and X angles (frames, 3) that `_turn` would make `matrices` from."""
    z = np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])
    y = -np.arcsin(matrices[:, 2, 0])
    x = np.arctan2(matrices[:, 2, 1], matrices[:, 2, 2])
    return np.degrees(np.unwrap([z, y, x])).T


def _children(joint: str) -> list[str]:
    return [name for name, (parent, *_rest) in SKELETON.items() if parent == joint]


def _descend(joint: str) -> Iterator[str]:
    yield joint
    for child in _children(joint):
        yield from _descend(child)


def _declare(joint: str) -> list[str]:
    """The lines of the BVH hierarchy for `joint` and all below it."""
    parent, offset, _mass = SKELETON[joint]
    channels = "3" if parent else "6 Xposition Yposition Zposition"
    body = ["OFFSET {} {} {}".format(*offset), f"CHANNELS {channels} Zrotation Yrotation Xrotation"]
    for child in _children(joint):
        body += _declare(child)
    if joint in TIPS:
        body += ["End Site", "{", "\tOFFSET {} {} {}".format(*TIPS[joint]), "}"]
    return [f"{'JOINT' if parent else 'ROOT'} {joint}", "{", *(f"\t{line}" for line in body), "}"]


if __name__ == "__main__":
    write_take(sys.argv[-1], WALK)
