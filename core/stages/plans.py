"""Where the search by tolerance starts: each part's first keys, and those that must stay."""

import numpy as np

from ..fit.goal import Goal
from ..fit.parts import found_keys
from ..fit.rules import FLAT, FLAT_LEFT, FLAT_RIGHT
from ..fit.tolerance.keys import Plan
from ..options import Options
from .analyse import Analysis
from .choose import Choice


def first_plan(analysis: Analysis, choice: Choice, options: Options, goal: Goal) -> Plan:
    parts, times = analysis.parts, goal.motion.times
    keyed = np.tile(np.isin(times, choice.frames), (parts.max() + 1, 1))
    kept = np.zeros(keyed.shape, bool)
    for joint, row in _extreme_rows(choice, goal):
        kept[analysis.limb_parts[joint], row] = True
    if options.by_limb:
        # The animator's own keys come before our plan, and before our idea of the extremes.
        unbaked = found_keys(goal.motion, goal.moving[np.unique(parts, return_index=True)[1]])
        is_unbaked = unbaked.any(1)
        keyed[is_unbaked] = unbaked[is_unbaked]
        # Only a tolerance looser than the default asks for fewer keys than the animator set.
        kept[is_unbaked] = unbaked[is_unbaked] & (options.tolerance <= Options.tolerance)
        channels, rows = np.nonzero(np.isin(goal.rules.flags & FLAT, (FLAT_LEFT, FLAT_RIGHT)))
        kept[parts[channels], rows] = True
    return Plan(parts, keyed, kept)


def _extreme_rows(choice: Choice, goal: Goal) -> list[tuple[int, int]]:
    """For each extreme that no main pose shows: the end of its limb, and a row that does."""
    frames, rows = choice.frames, []
    for extreme in choice.extremes:
        showing = frames[slice(*np.searchsorted(frames, [extreme.first, extreme.last + 1e-6]))]
        if not np.isin(showing, choice.required).any():
            frame = showing[np.abs(showing - extreme.frame).argmin()]
            rows.append((extreme.joint, int(goal.motion.rows(frame))))
    return rows
