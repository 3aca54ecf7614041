"""Which joint of a rig plays which part of a body."""

from dataclasses import dataclass

ARM, LEG = "arm", "leg"
FINGERS = ("thumb", "index", "middle", "ring", "little")
SEGMENTS = {ARM: ("upper arm", "forearm", "hand"), LEG: ("thigh", "shin", "foot")}

Chain = tuple[int, ...]


@dataclass(frozen=True)
class Limb:
    """An arm or a leg. Other joints may lie between these, and `end` may hang from a root."""

    girdle: int | None  # the collar bone, or half of the pelvis
    upper: int
    lower: int
    end: int  # the hand or the foot
    upper_twists: Chain = ()  # in line or leaves, from the body outwards
    lower_twists: Chain = ()
    # A hand has five chains, from the thumb, and a foot has one. A missing one is empty. Each runs
    # from the knuckle outwards, without end markers. Only the thumb's includes its metacarpal.
    digits: tuple[Chain, ...] = ()
    # Where fingers hang from the forearm, `end` is one of their palm bones. These are the others.
    palms: Chain = ()


@dataclass(frozen=True)
class Humanoid:
    hips: int  # the spine and, as a rule, the legs hang from it
    spine: Chain  # above the hips, up to the joint that carries the arms
    neck: Chain
    head: int | None
    arms: tuple[Limb, Limb]  # left first
    legs: tuple[Limb, Limb]

    @property
    def torso(self) -> Chain:
        """The hips and the spine."""
        return (self.hips, *self.spine)

    @property
    def neck_and_head(self) -> Chain:
        return self.neck if self.head is None else (*self.neck, self.head)
