"""Gives results of earlier formats the stamps that they lack, before the user can move a key."""

import bpy
import numpy as np

from ..actions import stamps
from . import following, records, timing


def stamp_earlier_results() -> None:
    """Their stored time map already leads from their keys' present frames to the source's."""
    for action in bpy.data.actions:
        for clip in records.results_in(action):
            record = records.read(clip)
            if clip.is_linked or not record or record["version"] > records.VERSION:
                continue
            if all(np.isnan(stamps.read(curve)).all() for curve in clip.curves):
                with records.as_no_edit(clip):
                    timing.stamp(clip)
                following.note(clip, is_new=True)
