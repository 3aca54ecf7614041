"""What the user asks of retargeting, beside the options of the extraction."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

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
