"""The humanoid of `rigs` with controls of several kinds, as people rig by hand."""

import bpy
import numpy as np
import rigs
import things

LIMBS = {"Foot": ("Thigh", "Shin"), "Hand": ("Arm", "Forearm")}
UP = np.array([0, 0, 0.1])


def body():
    """With toes."""
    bones = rigs.humanoid()
    for side, x in (("L", 0.1), ("R", -0.1)):
        path = (x, 0, 0.08), (x, -0.12, 0.02), (x, -0.19, 0.02)
        bones |= rigs.limb(f"Shin.{side}", [f"Foot.{side}", f"Toe.{side}"], *path)
    return bones


def limbs(ends=LIMBS):
    """The names of each limb's three bones."""
    return [[f"{name}.{side}" for name in (*LIMBS[end], end)] for end in ends for side in "LR"]


def built(bones, mode="QUATERNION"):
    """Bones that the body lacks do not deform."""
    obj = rigs.armature(bones, "Character", mode)
    for bone in obj.data.bones:
        bone.use_deform = bone.name in body()
    return obj


def tie(obj, bone, kind, target, **settings):
    return rigs.constrain(obj.pose.bones[bone], kind, target=obj, subtarget=target, **settings)


def ik_controls(bones, parent=None):
    controls = {}
    for _, lower, end in limbs():
        pole = np.add(bones[lower][1], (0, -0.5 if "Shin" in lower else 0.5, 0))
        controls[f"Goal{end}"] = parent, bones[end][1], np.add(bones[end][1], (0, 0.1, 0))
        controls[f"Pole{end}"] = parent, pole, pole + UP
    return controls


def add_ik(obj, lower, target, pole, angle):
    return tie(
        obj,
        lower,
        "IK",
        target,
        chain_count=2,
        pole_target=obj,
        pole_subtarget=pole,
        pole_angle=angle,
    )


def with_poles(angle=-np.pi / 2, mode="QUATERNION"):
    """Hands and feet hang from their controls, which hang from a root."""
    bones = {"Root": (None, (0, 0, 0), (0, 0.3, 0))} | ik_controls(body(), "Root") | body()
    bones["Hips"] = "Root", *bones["Hips"][1:]
    for *_, end in limbs():
        bones[end] = f"Goal{end}", *bones[end][1:]
    obj = built(bones, mode)
    for _, lower, end in limbs():
        add_ik(obj, lower, f"Goal{end}", f"Pole{end}", angle)
        tie(obj, end, "COPY_LOCATION", lower, head_tail=1)
    return obj


def careless():
    """Wrong pole angles, Euler controls that deform, and an object that is turned and scaled."""
    obj = with_poles(0.7, "ZXY")
    for bone in obj.data.bones:
        bone.use_deform = True
    obj.location, obj.rotation_euler.z, obj.scale = (1, 2, 0), 2, (0.01,) * 3
    return obj


def without_poles():
    """The hands' controls ride on the chest. All controls move along their parents' axes."""
    bones = body()
    for *_, end in limbs():
        bones[f"Goal{end}"] = "Chest" if "Hand" in end else None, *bones[end][1:]
    obj = built(bones)
    obj.data.bones["Arm.R"].use_inherit_rotation = False
    for _, lower, end in limbs():
        obj.data.bones[f"Goal{end}"].use_local_location = False
        tie(obj, lower, "IK", f"Goal{end}", chain_count=2)
        tie(obj, end, "COPY_ROTATION", f"Goal{end}")
    return obj


def straight_arms():
    """One arm has a pole. The other's IK sits on its hand, and aims the wrist."""
    bones = body()
    for upper, lower, _ in limbs(["Hand"]):
        elbow = np.multiply(bones[lower][1], (1, 0, 1))
        bones[upper], bones[lower] = (*bones[upper][:2], elbow), (upper, elbow, bones[lower][2])
    obj = built(bones | ik_controls(bones))
    add_ik(obj, "Forearm.L", "GoalHand.L", "PoleHand.L", 0)
    tie(obj, "Hand.R", "IK", "GoalHand.R", chain_count=2, use_tail=False)
    return obj


def long_chains():
    """Each chain takes in the foot, which the control turns through the solver."""
    bones = body()
    controls = ik_controls(bones)
    for *_, foot in limbs(["Foot"]):
        ankle, ball = np.array(bones[foot][1:])
        controls[f"Goal{foot}"] = None, ball, 2 * ball - ankle
    obj = built(bones | controls)
    for *_, foot in limbs(["Foot"]):
        solver = add_ik(obj, foot, f"Goal{foot}", f"Pole{foot}", -np.pi / 2)
        solver.chain_count, solver.use_rotation = 3, True
    return obj


def reverse_foot():
    """The ankle's target hangs from the ball, the tip and the heel. The foot aims at the ball."""
    bones = body()
    for *_, foot in limbs(["Foot"]):
        side, (_, ankle, ball) = foot[-2:], bones[foot]
        tip, heel = bones[f"Toe{side}"][2], np.multiply(ankle, (1, 1, 0))
        bones[f"Goal{foot}"] = None, heel, heel + UP
        bones[f"Pole{foot}"] = f"Goal{foot}", *ik_controls(bones)[f"Pole{foot}"][1:]
        names = [f"{name}{side}" for name in ("Heel", "Tip", "Ball", "Ankle")]
        bones |= rigs.limb(f"Goal{foot}", names, heel, tip, ball, ankle, ankle + UP)
    obj = built(bones)
    for _, shin, foot in limbs(["Foot"]):
        side = foot[-2:]
        add_ik(obj, shin, f"Ankle{side}", f"Pole{foot}", -np.pi / 2)
        tie(obj, foot, "DAMPED_TRACK", f"Ball{side}")
        tie(obj, f"Toe{side}", "DAMPED_TRACK", f"Tip{side}")
    return obj


def switched():
    """Bones without parents copy an FK chain, or an IK chain as far as a property says."""
    bones = {name: (None, *ends) for name, (_, *ends) in body().items()} | ik_controls(body())
    for name, (parent, *ends) in body().items():
        bones[f"Fk{name}"] = parent and f"Fk{parent}", *ends
    for upper, lower, end in limbs():
        bones[f"Ik{upper}"] = f"Fk{body()[upper][0]}", *body()[upper][1:]
        bones[f"Ik{lower}"] = f"Ik{upper}", *body()[lower][1:]
        bones[f"Ik{end}"] = f"Goal{end}", *body()[end][1:]
    obj = built(bones)
    for name in body():
        if "Toe" in name:
            tie(obj, name, "CHILD_OF", f"Foot{name[-2:]}")
        else:
            tie(obj, name, "COPY_TRANSFORMS", f"Fk{name}")
    for upper, lower, end in limbs():
        add_ik(obj, f"Ik{lower}", f"Goal{end}", f"Pole{end}", -np.pi / 2)
        tie(obj, f"Ik{end}", "COPY_LOCATION", f"Ik{lower}", head_tail=1)
        switch = obj.pose.bones[f"Goal{end}"]
        switch["fk"] = 0.5
        for name in (upper, lower, end):
            driver = tie(obj, name, "COPY_TRANSFORMS", f"Ik{name}").driver_add("influence").driver
            variable = driver.variables.new()
            variable.targets[0].id = obj
            variable.targets[0].data_path = switch.path_from_id() + '["fk"]'
            driver.expression = f"1 - {variable.name}"
    bpy.context.view_layer.update()  # which sets the inverse of Child Of
    return obj


def aimed_spine():
    """The spine points at the chest's control, and the upper arms leave their twist out."""
    bones = body() | {"GoalChest": ("Hips", *body()["Chest"][1:])}
    for upper, lower, hand in limbs(["Hand"]):
        bones[f"Fk{upper}"] = bones[upper]
        bones[lower] = f"Fk{upper}", *bones.pop(lower)[1:]
        bones[hand] = bones.pop(hand)
    obj = built(bones)
    tie(obj, "Spine", "DAMPED_TRACK", "GoalChest")
    tie(obj, "Chest", "COPY_TRANSFORMS", "GoalChest")
    for upper, *_ in limbs(["Hand"]):
        tie(obj, upper, "DAMPED_TRACK", f"Fk{upper}", head_tail=1)
    return obj


def with_empties():
    """Each leg's pole rides on its target."""
    obj = built(body())
    for _, shin, foot in limbs(["Foot"]):
        target, pole = (things.linked(f"{name}{foot}", None) for name in ("Goal", "Pole"))
        target.location, pole.location = (ik_controls(body())[o.name][1] for o in (target, pole))
        pole.parent, pole.matrix_parent_inverse = target, target.matrix_basis.inverted()
        settings = {"target": target, "pole_target": pole, "pole_angle": -np.pi / 2}
        rigs.constrain(obj.pose.bones[shin], "IK", chain_count=2, **settings)
    bpy.context.view_layer.update()
    return obj


def harmless():
    """An FK rig with a limit, eyes that look at a target, and twist helpers."""
    bones = body() | rigs.face() | {"Look": (None, (0, -1, 1.66), (0, -1, 1.7))}
    for _, forearm, _ in limbs(["Hand"]):
        _, head, tail = bones[forearm]
        bones[f"Twist{forearm}"] = forearm, np.add(head, tail) / 2, tail
    obj = rigs.armature(bones, "Character")
    tie(obj, "FaceEye", "DAMPED_TRACK", "Look")
    limit = {"use_limit_y": True, "min_y": -2, "max_y": 2, "owner_space": "LOCAL"}
    rigs.constrain(obj.pose.bones["Head"], "LIMIT_ROTATION", **limit)
    for _, forearm, hand in limbs(["Hand"]):
        spaces = {"owner_space": "LOCAL", "target_space": "LOCAL", "use_x": False, "use_z": False}
        tie(obj, f"Twist{forearm}", "COPY_ROTATION", hand, influence=0.5, **spaces)
    return obj
