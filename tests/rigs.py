"""Generated armatures and seeded motions. Z is up, and lengths are metres."""

from pathlib import Path
from tempfile import TemporaryDirectory

import addon_utils
import bpy
import gaits
import numpy as np
from armatures import activate, armature, limb  # noqa: F401
from motions import EULER_MODES, spelled, wander
from playback import curves_of, keys_of
from sample_motion import write_sample
from scipy.spatial.transform import Rotation


def chain(names=("Root", "Upper", "Lower", "Tip")):
    """One slightly crooked limb, about 2 high."""
    count = len(names)
    return limb(None, names, *((0, 0.05 * (i % 2), 2 * i / count) for i in range(count + 1)))


def humanoid(fingers=False):
    """16 bones, or 46 with fingers."""
    spine = [(0, 0, z) for z in (0.95, 1.1, 1.3, 1.5, 1.75)]
    bones = limb(None, ["Hips", "Spine", "Chest", "Head"], *spine)
    for side, x in (("L", 1), ("R", -1)):
        leg = (0.1, 0, 0.95), (0.1, -0.04, 0.5), (0.1, 0, 0.08), (0.1, -0.18, 0)
        arm = (0.18, 0, 1.45), (0.45, 0.03, 1.45), (0.7, 0, 1.45), (0.78, 0, 1.45)
        limbs = [("Hips", ["Thigh", "Shin", "Foot"], leg)]
        limbs += [("Chest", ["Arm", "Forearm", "Hand"], arm)]
        for finger in range(5 * fingers):
            path = [(0.78 + 0.025 * i, 0.02 * finger - 0.04, 1.45) for i in range(4)]
            limbs += [(f"Hand.{side}", [f"Finger{finger}{part}" for part in "abc"], path)]
        for parent, names, path in limbs:
            bones |= limb(parent, [f"{name}.{side}" for name in names], *np.array(path) * (x, 1, 1))
    return bones


def face():
    """Small bones for the humanoid's head."""
    heads = {"Lid": (0.03, -0.07, 1.66), "Eye": (-0.03, -0.07, 1.66), "Jaw": (0, -0.02, 1.58)}
    return {f"Face{name}": ("Head", at, np.add(at, (0, -0.02, 0))) for name, at in heads.items()}


def cloud(points, name="Cloud"):
    """A mesh of loose vertices."""
    obj = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    obj.data.from_pydata(np.asarray(points).tolist(), [], [])
    bpy.context.scene.collection.objects.link(obj)
    return obj


def skin(obj, girth=0.1, seed=0, each=12):
    """Vertices around each bone. Its parent shares them, and some other bone very faintly."""
    rng, bones = np.random.default_rng(seed), obj.data.bones[:]
    spines = [np.linspace(bone.head_local, bone.tail_local, each) for bone in bones]
    mesh = cloud(np.concatenate(spines) + rng.uniform(-girth, girth, (len(bones) * each, 3)))
    groups = {bone: mesh.vertex_groups.new(name=bone.name) for bone in bones}
    for vertex in range(len(bones) * each):
        bone, total = bones[vertex // each], rng.choice([0.01, 1])
        groups[bones[rng.integers(len(bones))]].add([vertex], total * 1e-3, "REPLACE")
        groups[bone.parent or bone].add([vertex], total * rng.random() / 2, "REPLACE")
        groups[bone].add([vertex], total, "REPLACE")
    mesh.parent = obj
    mesh.modifiers.new("Armature", "ARMATURE").object = obj
    return mesh


def prop(obj, bone, length=1.0):
    """A blade on a bone."""
    blade = cloud(np.array([(0, 0, 0), (0.05, 0, 0.2), (0, 0.1, 1)]) * length, "Blade")
    blade.parent, blade.parent_type, blade.parent_bone = obj, "BONE", bone
    return blade


def constrain(bone, kind, **settings):
    constraint = bone.constraints.new(kind)
    for name, value in settings.items():
        setattr(constraint, name, value)
    return constraint


def quadruped():
    back = [(0, y, z) for y, z in ((0.4, 0.5), (0, 0.52), (-0.4, 0.5), (-0.7, 0.7))]
    bones = limb(None, ["Hips", "Chest", "Head"], *back)
    bones |= limb("Hips", ["Tail", "TailTip"], back[0], (0, 0.6, 0.55), (0, 0.85, 0.5))
    for parent, y in (("Hips", 0.4), ("Chest", -0.4)):
        for side, x in (("L", 0.1), ("R", -0.1)):
            names = [f"{parent}{part}.{side}" for part in ("Leg", "Paw")]
            bones |= limb(parent, names, (x, y, 0.5), (x, y + 0.05, 0.25), (x, y, 0))
    return bones


def tree(count, seed=0, roots=1):
    """Bones that branch at random, some of them away from their parents' tails."""
    rng = np.random.default_rng(seed)
    bones = {}
    for index in range(count):
        parent = None
        if index >= roots:
            parent = f"Bone{rng.integers(index // 3, index // 2 + 1)}"
        head = bones[parent][2] if parent else rng.normal(0, 0.3, 3)
        head = head + rng.normal(0, 0.05, 3) * rng.integers(2)
        direction = rng.normal(size=3)
        tail = head + direction * rng.uniform(0.1, 0.4) / np.linalg.norm(direction)
        bones[f"Bone{index}"] = (parent, head, tail)
    return bones


def figure(**options):
    """The sample walk, jump and backflip, through Blender's BVH importer with these options."""
    with TemporaryDirectory() as folder:
        write_sample(path := Path(folder, "figure.bvh"))
        bpy.ops.import_anim.bvh(filepath=str(path), **options)
    return bpy.context.object


def _generated_rigify():
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    return bpy.context.object


def rigify_walk(seconds):
    """The walk of `gaits` from frame 0, on the IK controls."""
    obj, fps = _generated_rigify(), bpy.context.scene.render.fps
    frames = np.arange(round(seconds * fps) + 1)
    paths = dict.fromkeys(["torso", "hand_ik.L", "hand_ik.R"], gaits.hips(frames / fps))
    paths |= {f"foot_ik.{side}": gaits.foot(frames / fps, at) for side, at in gaits.PHASES.items()}
    for name, path in paths.items():
        bone = obj.pose.bones[name]
        key(bone, "location", frames, path @ np.array(bone.bone.matrix_local.to_3x3()))
    return obj


def rigify(frames=range(1, 61)):
    """A generated Rigify human, with motion baked on its FK and IK controls."""
    obj, rng = _generated_rigify(), np.random.default_rng(0)
    obj.pose.bones["upper_arm_parent.L"]["IK_FK"] = 1.0
    turned = ["torso", "chest", "hips", "head", "upper_arm_fk.L", "forearm_fk.L", "foot_ik.L"]
    animate(obj, frames, swing=0.2, bones=turned)
    moved = {"torso": (0, 0, -0.2), "foot_ik.L": (0, 0, 0.1), "hand_ik.R": (0.2, -0.2, 0)}
    for name, offset in moved.items():
        key(obj.pose.bones[name], "location", frames, wander(rng, len(frames), 0.05) + offset)
    return obj


def new_action(obj, name="Take"):
    """Give the object an empty action."""
    action = (obj.animation_data or obj.animation_data_create()).action = bpy.data.actions.new(name)
    if bpy.app.version >= (4, 4):
        action.layers.new("Layer").strips.new(type="KEYFRAME")
        new_slot(obj)
    return action


def new_slot(obj):
    data = obj.animation_data
    data.action_slot = data.action.slots.new(obj.id_type, obj.name)
    data.action.layers[0].strips[0].channelbags.new(data.action_slot)


def key(owner, name, frames, values, interpolation="LINEAR"):
    """Replace the curves of an object's or a bone's property. `values` is (frames[, components]).

    A component whose values are None gets no curve. Returns the new curves.
    """
    obj = owner.id_data
    if not (obj.animation_data and obj.animation_data.action):
        new_action(obj)
    path = owner.path_from_id(name)
    return [
        add_curve(obj, path, index, frames, column, interpolation)
        for index, column in enumerate(np.reshape(values, (len(frames), -1)).T)
        if column[0] is not None
    ]


def add_curve(obj, path, index, frames, values, interpolation="LINEAR"):
    curves = curves_of(obj)
    if old := curves.find(path, index=index):
        curves.remove(old)
    curve = curves.new(path, index=index)
    points = curve.keyframe_points
    points.add(len(frames))
    points.foreach_set("co", np.column_stack([frames, values]).astype(np.float32).ravel())
    kinds = bpy.types.Keyframe.bl_rna.properties["interpolation"].enum_items
    points.foreach_set("interpolation", np.full(len(frames), kinds[interpolation].value, np.int32))
    curve.update()
    return curve


def rotate(owner, frames, turns, interpolation="LINEAR"):
    """Key a scipy `Rotation` in the owner's mode."""
    mode = owner.rotation_mode
    name = "rotation_euler" if mode in EULER_MODES else f"rotation_{mode.lower()}"
    return key(owner, name, frames, spelled(mode, turns), interpolation)


def animate(obj, frames=range(1, 61), seed=0, swing=0.3, travel=0.2, pace=8.0, bones=None):
    """Swing the named bones, or all, by about `swing` radians, and move the roots among them."""
    rng = np.random.default_rng(seed)
    for name in obj.pose.bones.keys() if bones is None else bones:
        bone = obj.pose.bones[name]
        rotate(bone, frames, Rotation.from_rotvec(wander(rng, len(frames), swing, pace)))
        if travel and not bone.parent:
            key(bone, "location", frames, wander(rng, len(frames), travel, 2 * pace))
    return obj


def flip_signs(obj, seed=0):
    """Negate the bones' quaternions on random keys, which changes no pose."""
    for curve in curves_of(obj):
        if curve.data_path.endswith("rotation_quaternion"):
            points = keys_of(curve)
            rng = np.random.default_rng([seed, *curve.data_path.encode()])
            points[:, 1] *= rng.choice([-1, 1], len(points))
            curve.keyframe_points.foreach_set("co", points.ravel())
            curve.update()


def add_noise(obj, radians, seed=0):
    """Shake every key of the Euler and quaternion curves, as a poor capture would."""
    rng = np.random.default_rng(seed)
    for curve in curves_of(obj):
        if curve.data_path.endswith(("rotation_euler", "rotation_quaternion")):
            size = radians if curve.data_path.endswith("euler") else radians / 2
            points = keys_of(curve)
            points[:, 1] += rng.normal(0, size, len(points))
            curve.keyframe_points.foreach_set("co", points.ravel())
            curve.update()
