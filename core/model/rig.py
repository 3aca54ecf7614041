"""What is animated: a tree of joints, and the points on it at which errors are measured."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..steps import Array

# The components of a joint. Its plain numbers share the last one, which moves no joint.
LOCATION, ROTATION, SCALE, NUMBER = slice(0, 3), slice(3, 7), slice(7, 10), 10


@dataclass(frozen=True)
class Skin:
    """N points that move with the joints, and whose errors bound those of a mesh's vertices."""

    joints: Array = field(default_factory=lambda: np.zeros(0, int))  # (N,)
    places: Array = field(default_factory=lambda: np.zeros((0, 3)))  # (N, 3), in the joint's space
    shares: Array = field(default_factory=lambda: np.zeros(0))  # (N,), of the tolerance


@dataclass(frozen=True)
class Rig:
    """J joints in order of depth: objects or bones. Joint 0 is the subject's own object."""

    names: list[str]
    parents: Array  # (J,), -1 for joint 0
    offsets: Array  # (J, 4, 4), the rest transform in the parent's space
    tails: Array  # (J, 3), in the joint's own space
    modes: list[str]  # rotation modes
    still: Array  # (10, J), the values of components without a curve
    measured: Array  # (J,), has the four points: head, tail and two beside the head
    predicted: Array  # (J,), follows from its own and its parents' values alone
    connected: Array  # (J,), ignores its location
    literal: Array  # (J,), something reads its rotation values, so they may not be unwrapped
    size: float  # in world units
    skin: Skin = field(default_factory=Skin)
    cameras: tuple[int, ...] = ()  # the joints whose aim is measured
    # Objects that the bones follow, such as IK targets. They come after the bones.
    followed: tuple[int, ...] = ()
    props: tuple[int, ...] = ()  # objects that move with the character and drive no bone
    still_is_rest: bool = False  # a file's nodes hold their rest pose as values, not as offsets
    # (J,), where it is known: the joints that an evaluator must pose, with all that they read.
    # The others only follow their parents.
    asked: Array | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def by_mode(self) -> dict[str, Array]:
        """The joints of each rotation mode."""
        modes = np.array(self.modes)
        return {mode: np.flatnonzero(modes == mode) for mode in dict.fromkeys(self.modes)}

    @cached_property
    def subtree(self) -> Array:
        """(J, J): 1 where the column's joint is the row's joint or hangs from it."""
        inside = np.eye(len(self), dtype=np.float32)
        for joint in range(1, len(self)):
            inside[:, joint] += inside[:, self.parents[joint]]
        return inside

    @cached_property
    def seen(self) -> Array:
        """(J,): the joints at which some error is measured: bones, skin points or a camera."""
        has_points = self.measured.copy()
        has_points[self.skin.joints] = has_points[list(self.cameras)] = True
        return has_points

    @cached_property
    def is_external(self) -> Array:
        """(J,): the followed objects and the props. One without a parent joint has parent 0."""
        return np.isin(np.arange(len(self)), self.followed + self.props)

    def subset(self, joints: Array) -> "Rig":
        """A rig of these joints, which must all descend from the first of them."""
        numbers = np.full(len(self), -1)
        numbers[joints] = np.arange(len(joints))
        skin, carried = self.skin, numbers[self.skin.joints] >= 0

        def renumbered(indices: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(int(numbers[joint]) for joint in indices if numbers[joint] >= 0)

        return replace(
            self,
            names=[self.names[joint] for joint in joints],
            parents=np.append(-1, numbers[self.parents[joints[1:]]]),
            offsets=self.offsets[joints],
            tails=self.tails[joints],
            modes=[self.modes[joint] for joint in joints],
            still=self.still[:, joints],
            measured=self.measured[joints],
            predicted=self.predicted[joints],
            connected=self.connected[joints],
            literal=self.literal[joints],
            skin=Skin(numbers[skin.joints[carried]], skin.places[carried], skin.shares[carried]),
            cameras=renumbered(self.cameras),
            followed=renumbered(self.followed),
            props=renumbered(self.props),
            asked=None,
        )
