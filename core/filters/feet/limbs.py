"""What Lock Feet, Hold Contacts and loops share: each limb's contacts, and its controls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...body.chains import Chain, chains
from ...body.contacts import Contact
from ...body.controls import find_controls
from ...body.ik import with_controls
from ...model.evaluator import Player
from ...model.motion import Motion
from ...model.rig import LOCATION
from ...steps import Array, Steps

SETUPS = 3  # a limb may switch between IK and FK, so its controls are sought this often


@dataclass(frozen=True)
class PlantedLimb:
    setups: list[Chain]  # the sets of controls that pose it, such as FK and IK
    spans: list[slice]  # the rows of its contacts

    @property
    def chain(self) -> Chain:
        return self.setups[0]


def contact_rows(contacts: Sequence[Contact], joint: int, times: Array) -> list[slice]:
    """The rows of one hand's or foot's contacts, without those that miss all the times."""
    spans = (contact.rows(times) for contact in contacts if contact.joint == joint)
    return [span for span in spans if span.stop > span.start]


def planted_limbs(
    motion: Motion, world: Array, contacts: Sequence[Contact], play: Player, stage: str
) -> Steps[list[PlantedLimb]]:
    """The limbs that have contacts, and controls with curves to move them by."""
    limbs = []
    for plain in chains(motion.rig, world):
        spans = contact_rows(contacts, plain.end, motion.times)
        if spans and (setups := _setups(motion, plain, spans, play)):
            limbs.append(PlantedLimb(setups, spans))
        yield stage
    return limbs


def _setups(motion: Motion, plain: Chain, spans: list[slice], play: Player) -> list[Chain]:
    """The distinct sets of controls with curves that pose the limb during its contacts."""
    turning = set(motion.joints[motion.free & motion.is_rotation].tolist())
    moving = set(motion.joints[motion.free & (motion.components < LOCATION.stop)].tolist())
    setups: list[Chain | None] = [plain]
    if not motion.rig.predicted[plain.end]:
        tried = np.unique(np.linspace(0, len(spans) - 1, SETUPS).astype(int))
        poses = [motion.during(slice(spans[i].start, spans[i].start + 1)) for i in tried]
        setups = [find_controls(pose, plain, sorted(turning | moving), play) for pose in poses]
    return [
        chain if chain.turner in turning else replace(chain, turner=None)
        for chain in dict.fromkeys(setups)
        if chain and (chain.mover in moving or turning.issuperset(chain.pivots))
    ]


def with_fixed_controls(motion: Motion, limbs: list[PlantedLimb], hips: int | None) -> Motion:
    """A copy with channels for all the limbs' controls. Those without a curve are not free."""
    wider = with_controls(motion, [chain for limb in limbs for chain in limb.setups], hips)
    return replace(wider, free=wider.free & (np.arange(len(wider.free)) < len(motion.free)))
