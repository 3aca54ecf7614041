"""Memos of the key timing that an action's detail and its followers are in step with.

They lie on the action that they describe, so undo and saving keep the two together. They are no
edits: a memo that is missing, or of another version, is taken anew from the keys as they are.
"""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...core.steps import Array
from ..actions import Clip
from .fingerprint import FOLLOWED

VERSION = 1


class Memo(NamedTuple):
    header: Any  # anything that JSON can hold
    arrays: Sequence[Array]  # stored in single precision, as keys are


def read(clip: Clip, name: str) -> Memo | None:
    stored = clip.action.get(FOLLOWED, {}).get(f"{name} {clip.slot}")
    if stored is None or stored["version"] != VERSION:
        return None
    shapes, numbers = json.loads(stored["shapes"]), np.frombuffer(stored["numbers"], "<f4")
    bounds = pairwise(accumulate((rows * columns for rows, columns in shapes), initial=0))
    arrays = [
        numbers[slice(*ends)].reshape(shape) for ends, shape in zip(bounds, shapes, strict=True)
    ]
    return Memo(json.loads(stored["header"]), arrays)


def write(clip: Clip, name: str, header: Any, arrays: Sequence[Array] = ()) -> None:
    """The arrays have two dimensions."""
    if FOLLOWED not in clip.action:
        clip.action[FOLLOWED] = {}
    clip.action[FOLLOWED][f"{name} {clip.slot}"] = {
        "version": VERSION,
        "header": json.dumps(header),
        "shapes": json.dumps([array.shape for array in arrays]),
        "numbers": b"".join(array.astype("<f4").tobytes() for array in arrays),
    }


def place_of(curve: bpy.types.FCurve) -> str:
    """What a memo calls a curve."""
    return f"{curve.data_path}[{curve.array_index}]"


def remove(clip: Clip, *names: str) -> None:
    for name in names:
        clip.action.get(FOLLOWED, {}).pop(f"{name} {clip.slot}", None)
