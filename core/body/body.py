"""All that foot lock, loops and the analysis need to know about a moving body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.motion import Motion
from ..steps import Array, Steps
from .anatomy import Anatomy, anatomy
from .contacts import Contact, detect_contacts
from .ground import Ground, ground_of, legs


@dataclass(frozen=True)
class Body:
    samples: Motion
    ends: Array  # (J, 2, 3, T): the world paths of the bones' heads and tails
    anatomy: Anatomy
    ground: Ground
    contacts: tuple[Contact, ...]

    @property
    def feet(self) -> list[int]:
        """The joints at the ends of the legs."""
        return [limb.end for limb in legs(self.samples.rig, self.anatomy, self.ends)]


def find_body(
    samples: Motion, ends: Array, contacts: Sequence[Contact] | None = None
) -> Steps[Body]:
    """Finds the anatomy, the ground and, unless they are given, the contacts."""
    body = body_of(samples, ends, contacts or ())
    if contacts is not None:
        return body
    detected = yield from detect_contacts(samples, body.anatomy, body.ground, ends)
    return replace(body, contacts=detected)


def body_of(samples: Motion, ends: Array, contacts: Sequence[Contact] = ()) -> Body:
    """A body whose contacts are known already, or are not needed."""
    parts = anatomy(samples.rig, ends[..., 0])
    return Body(samples, ends, parts, ground_of(samples, parts, ends), tuple(contacts))
