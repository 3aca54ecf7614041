"""What a skin needs to know of a bone that has been given other axes."""

from typing import NamedTuple

from ..core.steps import Array


class Bind(NamedTuple):
    basis: Array  # (4, 4), the new axes in the old ones' space
    rest: Array  # (4, 4), the new rest pose in the file's world
