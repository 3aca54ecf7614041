"""What a VRM adds to glTF: the role of each bone, and in version 0 the way that it faces."""

from collections import Counter
from typing import Any

SPINE = {"hips": "hips", "spine": "spine", "chest": "spine", "upperChest": "spine"}
LIMBS = {
    "Shoulder": "shoulder",
    "UpperArm": "upper arm",
    "LowerArm": "forearm",
    "Hand": "hand",
    "UpperLeg": "thigh",
    "LowerLeg": "shin",
    "Foot": "foot",
    "Toes": "toes",
}
FINGERS = {
    finger + bone: finger.lower()
    for finger in ("Thumb", "Index", "Middle", "Ring", "Little")
    for bone in ("Metacarpal", "Proximal", "Intermediate", "Distal")
}
# Our role for each of VRM's humanoid bones.
ROLES = (SPINE | {"neck": "neck", "head": "head"}) | {
    side + bone: f"{side} {role}"
    for side in ("left", "right")
    for bone, role in (LIMBS | FINGERS).items()
}


def faces_backwards(tree: dict[str, Any]) -> bool:
    """VRM 0.x faces -Z, where glTF and VRM 1.0 face +Z."""
    extensions = tree.get("extensions", {})
    return "VRM" in extensions and "VRMC_vrm" not in extensions


def named_roles(tree: dict[str, Any]) -> dict[str, str]:
    """The roles by their nodes' names. In place, a node that lacks a name of its own gets one."""
    nodes, roles = tree.get("nodes", []), {}
    uses = Counter(node.get("name") for node in nodes)
    for bone, index in _human_bones(tree.get("extensions", {})).items():
        if bone in ROLES and index in range(len(nodes)):
            if not (name := nodes[index].get("name")) or uses[name] > 1:
                name = nodes[index]["name"] = f"{bone}_{index}"
            roles[name] = ROLES[bone]
    return roles


def _human_bones(extensions: dict[str, Any]) -> dict[str, int]:
    if "VRMC_vrm" in extensions:
        bones = extensions["VRMC_vrm"].get("humanoid", {}).get("humanBones", {})
        return {bone: entry.get("node") for bone, entry in bones.items()}
    entries = extensions.get("VRM", {}).get("humanoid", {}).get("humanBones", ())
    return {entry.get("bone"): entry.get("node") for entry in entries}
