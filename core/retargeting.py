"""What the user asks of retargeting, beside the options of the extraction."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields

from .errors import KeyposeError
from .options import Option, option


@dataclass(frozen=True)
class Retargeting:
    ik: str = option(
        "LEGS",
        "IK Limbs",
        "Which limbs of a control rig get keys on their IK controls",
        choices=(
            ("LEGS", "Legs", "IK legs and FK arms"),
            ("ALL", "Legs and Arms", "IK legs and IK arms"),
            ("NONE", "None", "FK legs and FK arms"),
        ),
    )
    bone_map: str | Mapping[str, str] = option(
        "",
        "Bone Map",
        "Pairs that override those found, as JSON: the character's bone for each of the capture's",
        metavar="JSON",
    )

    def __post_init__(self) -> None:
        RETARGETING["ik"].check("ik", self.ik)


RETARGETING: dict[str, Option] = {
    entry.name: entry.metadata["option"] for entry in fields(Retargeting)
}


def parsed_bone_map(bone_map: str | Mapping[str, str]) -> dict[str, str]:
    """{capture bone: character bone}, from JSON or a mapping. An empty name means none."""
    if isinstance(bone_map, str):
        try:
            bone_map = json.loads(bone_map.strip() or "{}", object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise KeyposeError("The bone map is not valid JSON: {}", error) from None
    if not isinstance(bone_map, Mapping) or not all(
        isinstance(name, str) for pair in bone_map.items() for name in pair
    ):
        raise KeyposeError("The bone map must pair names, as in {}", json.dumps({"hips": "pelvis"}))
    _without_repeats([(name, name) for name in bone_map.values() if name])
    return dict(bone_map)


def _without_repeats(pairs: list[tuple[str, str]]) -> dict[str, str]:
    unique: dict[str, str] = {}
    for name, partner in pairs:
        if name in unique:
            raise KeyposeError('The bone map uses "{}" twice', name)
        unique[name] = partner
    return unique
