"""Pairs the bones of a capture with those of a character, and applies the user's bone map."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...errors import KeyposeError
from ...model.rig import Rig
from ...retargeting import parsed_bone_map
from ...steps import Array
from .congruence import with_sides_of
from .detection import humanoid
from .limbs import Chosen
from .roles import ARM, FINGERS, LEG, SEGMENTS, Chain, Humanoid, Limb

SIDES = ("left", "right")
GIRDLES = {ARM: "shoulder", LEG: "hip"}
TWIST, PALM = " twist", " palm"  # end the roles of a segment's further bones
DIGITS = {ARM: FINGERS, LEG: ("toes",)}
# The roles of the limbs' main joints, as detection knows them.
PLACES = {
    f"{SIDES[side]} {segment}": (kind, side, place)
    for kind in SEGMENTS
    for side in (0, 1)
    for place, segment in enumerate(SEGMENTS[kind])
}

Chains = dict[str, Chain]  # by role


class Pair(NamedTuple):
    role: str  # such as "left forearm". The bones of a chain share one
    capture: str  # empty for none
    character: str


def paired(
    capture: Rig,
    character: Rig,
    bone_map: str | Mapping[str, str] = "",
    capture_world: Array | None = None,
    character_roles: Humanoid | None = None,
) -> tuple[Humanoid, Humanoid]:
    """The roles of both. A mapped bone takes the role of its partner.

    So the map can rescue either skeleton, if the other is recognised. `character_roles` are for a
    character whose roles are known without detection.
    """
    overrides = {
        _joint(capture, source): _joint(character, target) if target else None
        for source, target in parsed_bone_map(bone_map).items()
    }
    partners = {source: target for source, target in overrides.items() if target}
    sources = {target: source for source, target in partners.items()}
    try:
        capture_roles = humanoid(capture, capture_world)
    except KeyposeError:
        if not partners:
            raise
        chosen = _chosen(character_roles or humanoid(character), sources)
        capture_roles = humanoid(capture, capture_world, chosen)
    if character_roles is None:
        chosen = _chosen(capture_roles, partners)
        detected = humanoid(character, None, chosen)
        character_roles = with_sides_of(capture, capture_roles, character, detected, chosen)
    if not overrides:
        return capture_roles, character_roles

    # A capture's bone without a role corrects the capture's side of the map.
    with_role = {joint for chain in _chains(capture_roles).values() for joint in chain}
    if _chosen(character_roles, {t: s for t, s in sources.items() if s not in with_role}):
        capture_roles = humanoid(capture, capture_world, _chosen(character_roles, sources))
    rows = list(_rows(capture_roles, character_roles))
    for source, target in overrides.items():
        if target and not any(row[1] == source or row[2] == target for row in rows):
            names = capture.names[source], character.names[target]
            raise KeyposeError('Neither "{}" nor "{}" is a part of the body that is mapped', *names)
    roles, capture_joints, character_joints = zip(*_overridden(rows, overrides), strict=True)
    return _built(capture, roles, capture_joints), _built(character, roles, character_joints)


def bone_pairs(
    capture: Rig, capture_roles: Humanoid, character: Rig, character_roles: Humanoid
) -> list[Pair]:
    """Every bone with a role, from the hips outwards, beside its partner."""
    return [
        Pair(
            role, capture.names[source] if source else "", character.names[target] if target else ""
        )
        for role, source, target in _rows(capture_roles, character_roles)
    ]


def with_roles(rig: Rig, roles: Mapping[str, str]) -> Humanoid:
    """The body whose bones have these roles, by name. Names that the rig lacks are passed over."""
    joints = tuple(joint for joint, name in enumerate(rig.names) if joint and name in roles)
    return _built(rig, tuple(roles[rig.names[joint]] for joint in joints), joints)


Row = tuple[str, int | None, int | None]  # a role, the capture's joint and the character's


def _joint(rig: Rig, name: str) -> int:
    if name not in rig.names[1:]:
        raise KeyposeError('The bone map names "{}", which is no bone of "{}"', name, rig.names[0])
    return rig.names.index(name, 1)


def _chosen(roles: Humanoid, partners: Mapping[int, int]) -> Chosen:
    """The partners of the limbs' main joints."""
    chains = _chains(roles)
    joints = {place: chains[role][0] for role, place in PLACES.items()}
    return {place: partners[joint] for place, joint in joints.items() if joint in partners}


def _chains(roles: Humanoid) -> Chains:
    chains = {"hips": (roles.hips,), "spine": roles.spine, "neck": roles.neck}
    chains["head"] = (roles.head,) if roles.head else ()
    for kind, limbs in ((ARM, roles.arms), (LEG, roles.legs)):
        upper, lower, end = SEGMENTS[kind]
        for side, limb in zip(SIDES, limbs, strict=True):
            parts = {
                GIRDLES[kind]: (limb.girdle,) if limb.girdle else (),
                upper: (limb.upper,),
                upper + TWIST: limb.upper_twists,
                lower: (limb.lower,),
                lower + TWIST: limb.lower_twists,
                end: (limb.end,),
                end + PALM: limb.palms,
            }
            digits = limb.digits or ((),) * len(DIGITS[kind])
            parts |= dict(zip(DIGITS[kind], digits, strict=True))
            chains |= {f"{side} {part}": chain for part, chain in parts.items()}
    return chains


def _rows(capture: Humanoid, character: Humanoid) -> Iterator[Row]:
    """Spines and necks of unlike length are spread evenly. Other chains pair from their start."""
    targets = _chains(character)
    for role, chain in _chains(capture).items():
        count = max(len(chain), len(targets[role]))
        columns = []
        for joints in (chain, targets[role]):
            last = count - 1 if role in ("spine", "neck") else len(joints) - 1
            places = np.linspace(0, max(last, 0), len(joints)).round()
            columns.append(dict(zip(places, joints, strict=True)))
        yield from ((role, columns[0].get(row), columns[1].get(row)) for row in range(count))


def _overridden(rows: list[Row], overrides: Mapping[int, int | None]) -> Iterator[Row]:
    with_role = {source for _, source, _ in rows}
    adopted = {target: source for source, target in overrides.items() if source not in with_role}
    for role, source, target in rows:
        if target and target in adopted:
            yield role, adopted[target], target
        elif source and source in overrides:
            yield role, source, overrides[source]
        else:
            yield role, source, None if target in overrides.values() else target


def _built(rig: Rig, roles: tuple[str, ...], joints: tuple[int | None, ...]) -> Humanoid:
    def chain(role: str) -> Chain:
        members = [j for name, j in zip(roles, joints, strict=True) if j and name == role]
        return tuple(members if role.endswith(TWIST) else sorted(members))

    def optional(role: str) -> int | None:
        return next(iter(chain(role)), None)

    def needed(role: str) -> int:
        if not chain(role):
            raise KeyposeError('The bone map leaves "{}" with no {}', rig.names[0], role)
        return chain(role)[0]

    def limb(kind: str, side: str) -> Limb:
        names = [f"{side} {segment}" for segment in SEGMENTS[kind]]
        upper, lower, end = map(needed, names)
        for parent, child in ((upper, lower), (lower, end)):
            # Only a hand or foot may hang elsewhere.
            if rig.subtree[child, parent] or not (child == end or rig.subtree[parent, child]):
                bones = rig.names[child], rig.names[parent]
                raise KeyposeError('The bone map needs "{}" to hang from "{}"', *bones)
        return Limb(
            optional(f"{side} {GIRDLES[kind]}"),
            upper,
            lower,
            end,
            chain(names[0] + TWIST),
            chain(names[1] + TWIST),
            tuple(chain(f"{side} {digit}") for digit in DIGITS[kind]),
            chain(names[2] + PALM),
        )

    arms, legs = ((limb(kind, "left"), limb(kind, "right")) for kind in (ARM, LEG))
    return Humanoid(needed("hips"), chain("spine"), chain("neck"), optional("head"), arms, legs)
