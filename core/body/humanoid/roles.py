"""Which joint of a rig plays which part of a body."""

from dataclasses import dataclass

SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "little")


@dataclass(frozen=True)
class Limb:
    """An arm or a leg. Other joints may lie between these."""

    girdle: int | None  # the collar bone, or half of the pelvis
    upper: int
    lower: int
    end: int  # the hand or the foot
    upper_twists: tuple[int, ...] = ()  # in line or leaves, from the body outwards
    lower_twists: tuple[int, ...] = ()
    # A hand has five chains, from the thumb, and a foot has one. A missing one is empty. Each runs
    # from the knuckle outwards, without end markers. Only the thumb's includes its metacarpal.
    digits: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Humanoid:
    hips: int  # the spine and, as a rule, the legs hang from it
    spine: tuple[int, ...]  # above the hips, up to the joint that carries the arms
    neck: tuple[int, ...]
    head: int | None
    arms: tuple[Limb, Limb]  # left first
    legs: tuple[Limb, Limb]
