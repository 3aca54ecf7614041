"""Gives a subject that plays its source a result with the same keys, so that it can be retimed.

It takes no fit and no playback, so a handler may do it.
"""

import numpy as np

from ...core.model.report import Report
from ..actions import copying, keys
from ..subjects.subject import Subject
from . import adopting, keeping, pairing, timing


def assign(subject: Subject, size: float) -> None:
    """`size` is that of the subject's rig."""
    for block, clip in subject.clips().items():
        source = pairing.as_named(block, clip)
        copy = copying.rekeyed(source, {})
        timing.stamp(copy)
        frames = np.unique(np.concatenate([[], *(keys.get(c, "co")[:, 0] for c in copy.curves)]))
        places = {(curve.data_path, curve.array_index) for curve in copy.curves}
        report = _report(subject.obj.name, frames.tolist(), size)
        adopting.adopt(block, copy, source, places, report, may_share=False)
        keeping.remember(block, None)


def _report(name: str, frames: list[float], size: float) -> Report:
    return Report(
        method="PLAYBACK",
        key_frames=frames,
        samples=len(frames),
        keys_removed=0,
        worst_error=0,
        mean_error=0,
        worst_bone=name,
        worst_frame=min(frames, default=0),
        aligned_share=1,
        rig_size=size,
        tolerance=None,
        notes=[],
        error_frames=frames,
        errors=[0] * len(frames),
    )
