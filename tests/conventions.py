"""Generated skeletons in the common conventions, whose roles are known."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from keypose.core.body.humanoid import Humanoid, Limb
from keypose.core.model.rig import Rig

MIXAMO_FINGERS = "Thumb Index Middle Ring Pinky"


@dataclass(frozen=True)
class Convention:
    """Names, with {} for the side. A part without a name is left out."""

    sides: str
    trunk: str  # the hips and the spine
    neck: str  # with the head
    arm: str  # with the collar bone, if there are four
    leg: str  # with half of the pelvis, if there are four
    toe: str = ""
    finger: str = ""  # takes the side, the finger and the number
    fingers: str = MIXAMO_FINGERS  # a dash for a missing one
    phalanges: int = 3
    metacarpal: str = ""
    marker: str = ""  # takes the name of the last bone
    twist: str = ""  # takes the name of the bone that it shares
    twists_in_line: bool = False
    root: str = ""


CONVENTIONS = {
    "mixamo": Convention(
        "mixamorig:Left mixamorig:Right",
        "mixamorig:Hips mixamorig:Spine mixamorig:Spine1 mixamorig:Spine2",
        "mixamorig:Neck mixamorig:Head",
        "{}Shoulder {}Arm {}ForeArm {}Hand",
        "{}UpLeg {}Leg {}Foot",
        "{}ToeBase",
        "{}Hand{}{}",
        marker="{}_End",
    ),
    "unreal": Convention(
        "l r",
        "pelvis spine_01 spine_02 spine_03 spine_04 spine_05",
        "neck_01 neck_02 head",
        "clavicle_{} upperarm_{} lowerarm_{} hand_{}",
        "thigh_{} calf_{} foot_{}",
        "ball_{}",
        "{1}_0{2}_{0}",
        MIXAMO_FINGERS.lower(),
        metacarpal="{1}_metacarpal_{0}",
        twist="twist_01_{}",
        root="root",
    ),
    "vrm": Convention(
        "L R",
        "J_Bip_C_Hips J_Bip_C_Spine J_Bip_C_Chest J_Bip_C_UpperChest",
        "J_Bip_C_Neck J_Bip_C_Head",
        "J_Bip_{}_Shoulder J_Bip_{}_UpperArm J_Bip_{}_LowerArm J_Bip_{}_Hand",
        "J_Bip_{}_UpperLeg J_Bip_{}_LowerLeg J_Bip_{}_Foot",
        "J_Bip_{}_ToeBase",
        "J_Bip_{}_{}{}",
        "Thumb Index Middle Ring Little",
        root="Root",
    ),
    "cmu": Convention(
        "Left Right",
        "Hips LowerBack Spine Spine1",
        "Neck Neck1 Head",
        "{}Shoulder {}Arm {}ForeArm {}Hand",
        "{}HipJoint {}UpLeg {}Leg {}Foot",
        "{}ToeBase",
    ),
    "daz": Convention(
        "l r",
        "hip abdomenLower abdomenUpper chestLower chestUpper",
        "neckLower neckUpper head",
        "{}Collar {}ShldrBend {}ForearmBend {}Hand",
        "{}ThighBend {}Shin {}Foot",
        "{}Toe",
        "{}{}{}",
        "Thumb Index Mid Ring Pinky",
        metacarpal="{}Carpal{}",
        twist="{}Twist",
        twists_in_line=True,
    ),
    "smpl": Convention(
        "left right",
        "pelvis spine1 spine2 spine3",
        "neck head",
        "{}_collar {}_shoulder {}_elbow {}_wrist",
        "{}_hip {}_knee {}_ankle",
        "{}_foot",
    ),
    "bandai": Convention(
        "L R",
        "Hips Spine Chest",
        "Neck Head",
        "Shoulder_{} UpperArm_{} LowerArm_{} Hand_{}",
        "UpperLeg_{} LowerLeg_{} Foot_{}",
        "Toes_{}",
        root="joint_Root",
    ),
    "video": Convention(
        "Left Right",
        "Hip Spine Thorax",
        "Neck Head",
        "{}Shoulder {}Elbow {}Wrist",
        "{}Hip {}Knee {}Ankle",
    ),
    "cartoon": Convention(
        "L R",
        "Hips Body",
        "Head",
        "Arm.{} Forearm.{} Hand.{}",
        "Thigh.{} Shin.{} Foot.{}",
        finger="{1}{2}.{0}",
        fingers="Thumb Index Middle Ring -",
        phalanges=2,
    ),
    "twisting": Convention(
        "L R",
        "Hips Spine Chest",
        "Neck Head",
        "Clavicle.{} Arm.{} Forearm.{} Hand.{}",
        "Thigh.{} Shin.{} Foot.{}",
        "Toe.{}",
        twist="{}Roll",
        twists_in_line=True,
    ),
}


@dataclass
class Skeleton:
    """It faces -Y. `roles` holds names in place of joints."""

    bones: dict = field(default_factory=dict)  # name: (parent, head)
    roles: Humanoid | None = None

    def add(self, parent, names, heads):
        for name, head in zip(names, heads, strict=True):
            self.bones[name] = parent, np.array(head, float)
            parent = name
        return tuple(names)

    def head(self, name):
        return self.bones[name][1]

    def remove(self, name):
        for child in [child for child, (parent, _) in self.bones.items() if parent == name]:
            self.remove(child)
        del self.bones[name]


def skeleton(convention, rng=None):
    """With `rng`, in random proportions, and anywhere between a T-pose and an A-pose."""
    c, body = CONVENTIONS[convention], Skeleton()
    leg, back, arm, hand, skull = rng.uniform(0.65, 1.35, 5) if rng else np.ones(5)
    droop = rng.uniform(0, 1) if rng else 0
    hips, shoulders = 0.95 * leg, 0.95 * leg + 0.48 * back
    if c.root:
        body.add(None, [c.root], [(0, 0, 0)])
    heights = np.linspace(hips, shoulders - 0.12 * back, len(c.trunk.split()))
    trunk = body.add(c.root or None, c.trunk.split(), [(0, 0, z) for z in heights])
    heights = shoulders + np.linspace(0.16, 0.06, len(c.neck.split()))[::-1]
    neck = body.add(trunk[-1], c.neck.split(), [(0, 0, z) for z in heights])

    def mark(name, offset):
        if c.marker:
            body.add(name, [c.marker.format(name)], [body.head(name) + offset])

    def limb(parent, names, heads):
        *girdle, upper, lower, end = body.add(parent, names, heads[-len(names) :])
        twists = []
        for start, stop in ((upper, lower), (lower, end)) if c.twist else ():
            middle = (body.head(start) + body.head(stop)) / 2
            twists.append(body.add(start, [c.twist.format(start)], [middle]))
            if c.twists_in_line:
                body.bones[stop] = twists[-1][0], body.head(stop)
        return next(iter(girdle), None), upper, lower, end, *(twists or [(), ()])

    mark(neck[-1], (0, 0, 0.2 * skull))
    arms, legs = [], []
    for side, x in zip(c.sides.split(), (1, -1), strict=True):
        mirror, turn = np.array((x, 1, 1)), Rotation.from_euler("y", droop)
        shoulder = np.array((0.18, 0, shoulders))
        reach = turn.apply(arm * np.array([(0, 0, 0), (0.28, 0.02, 0), (0.54, 0, 0)])) + shoulder
        heads = np.array([(0.04, 0, shoulders), *reach]) * mirror
        joints = limb(trunk[-1], [name.format(side) for name in c.arm.split()], heads)
        digits = [()] * 5
        for number, finger in enumerate(c.fingers.split() if c.finger else ()):
            if finger == "-":
                continue
            knuckle = np.array((0.095 - 0.004 * abs(number - 2), 0.022 * number - 0.05, 0))
            step = np.array((0.03, 0, 0))
            if not number:
                knuckle, step = np.array((0.025, -0.025, -0.01)), np.array((0.026, -0.02, -0.008))
            places = [knuckle * 0.35, *(knuckle + step * i for i in range(c.phalanges))]
            heads = (turn.apply(hand * np.array(places)) + reach[-1]) * mirror
            parent = joints[3]
            if c.metacarpal and number:
                (parent,) = body.add(parent, [c.metacarpal.format(side, finger)], heads[:1])
            names = [c.finger.format(side, finger, i + 1) for i in range(c.phalanges)]
            digits[number] = body.add(parent, names, heads[1:])
            mark(names[-1], heads[-1] - heads[-2])
        arms.append(Limb(*joints, tuple(digits)))

        heads = [(0, 0, hips), (0.1, 0, 0.9 * leg), (0.1, -0.02, 0.48 * leg), (0.1, 0, 0.08)]
        joints = limb(trunk[0], [name.format(side) for name in c.leg.split()], heads * mirror)
        toes = body.add(joints[3], [c.toe.format(side)], [(0.1 * x, -0.13, 0.02)]) if c.toe else ()
        if toes:
            mark(toes[0], (0, -0.07, 0))
        legs.append(Limb(*joints, (toes,)))
    body.roles = Humanoid(trunk[0], trunk[1:], neck[:-1], neck[-1], tuple(arms), tuple(legs))
    return body


def dress(body, extra):
    """Adds bones that are no part of the body."""
    roles = body.roles
    chest, root = roles.spine[-1], body.bones[roles.hips][0]

    def strand(name, parent, start, step, count):
        heads = body.head(parent) + start + np.outer(range(count), step)
        body.add(parent, [f"{name}_{i}" for i in range(count)], heads)

    if extra == "tail":
        strand("tail", roles.hips, (0, 0.1, 0), (0, 0.15, -0.03), 6)
    if extra == "prop":
        strand("sword", roles.arms[1].end, (-0.07, 0, -0.03), (0, -0.8, 0), 2)
    for side, x, arm, leg in zip("LR", (1, -1), roles.arms, roles.legs, strict=True):
        if extra == "hair":
            strand(f"hair_{side}", roles.head, (0.08 * x, 0.05, 0.15), (0.02 * x, 0.03, -0.2), 4)
        if extra == "eyes":
            strand(f"eye_{side}", roles.head, (0.03 * x, -0.08, 0.07), (0, 0, 0), 1)
        if extra == "skirt":
            for y in (-1, 1):
                step = (0.04 * x, 0.04 * y, -0.18)
                strand(f"skirt{y}_{side}", roles.hips, (0.1 * x, 0.1 * y, 0), step, 4)
        if extra == "wings":
            strand(f"wing_{side}", chest, (0.06 * x, 0.12, 0.05), (0.25 * x, 0.12, 0.1), 4)
        if extra == "ik":
            for part, end in (("hand", arm.end), ("foot", leg.end)):
                body.add(root, [f"ik_{part}_{side}"], [body.head(end)])
            body.add(root, [f"pole_{side}"], [body.head(leg.lower) - (0, 0.4, 0)])
    return body


def rig_of(body, rng=None, nameless=False):
    """The rig, and the names that its joints had.

    With `rng`, it has any order of siblings, axes, units and rolls, and made-up tails.
    """
    order = list(rng.permutation(list(body.bones))) if rng else list(body.bones)
    names, level = [None], [None]
    while level := [str(name) for name in order if body.bones[name][0] in level]:
        names += level
    count = len(names)
    parents = np.array([-1, *(names.index(body.bones[name][0]) for name in names[1:])])
    rest, unit = np.tile(np.eye(4), (count, 1, 1)), 10 ** rng.uniform(-2, 2) if rng else 1
    rest[1:, :3, 3] = [body.head(name) * unit for name in names[1:]]
    size = np.linalg.norm(np.ptp(rest[1:, :3, 3], axis=0))
    if rng:
        turns = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
        rest[:, :3, :3] = turns
        rest[1:, :3, 3] = rest[1:, :3, 3] @ Rotation.from_quat(rng.normal(size=4)).as_matrix()
    offsets = np.linalg.solve(rest[parents], rest)
    offsets[0] = rest[0]
    still = np.zeros((10, count), np.float32)
    still[7:] = 1
    rig = Rig(
        names=["Body", *(f"Bone.{joint:03}" for joint in range(1, count))]
        if nameless
        else ["Body", *names[1:]],
        parents=parents,
        offsets=offsets,
        tails=np.tile((0, 0.05 * size, 0), (count, 1)),
        modes=["XYZ"] * count,
        still=still,
        measured=parents >= 0,
        predicted=np.ones(count, bool),
        connected=np.zeros(count, bool),
        literal=np.zeros(count, bool),
        size=size,
    )
    return rig, names


def named(roles, names):
    """The roles, with names in place of joints."""
    if isinstance(roles, Humanoid | Limb):
        return type(roles)(*named(tuple(vars(roles).values()), names))
    if isinstance(roles, tuple):
        return tuple(named(part, names) for part in roles)
    return None if roles is None else names[roles]
