"""A subject's new keys, before anything in the file has changed."""

from dataclasses import dataclass

import bpy

from ...core.math.curves import Part
from ...core.model.motion import Motion
from ...core.model.report import Report
from ...core.options import Options
from ...core.stages.analyse import Analysis
from ...core.steps import Array
from ..actions import Clips
from ..store.keeping import Kept
from ..subjects.subject import Subject
from .cycle_spans import ExtraCurves


@dataclass(frozen=True)
class Reduction:
    subject: Subject
    options: Options
    analysis: Analysis
    source: Clips
    base: Clips  # gives the curves that get no new keys
    kept: Kept | None
    allowance: float  # its share of the tolerance, which the subjects of a character use together
    parts: tuple[Part, ...]
    keys: dict[bpy.types.FCurve, Array]  # for curves of `base`
    report: Report
    wanted: Motion | None  # what the keys and a detail layer are to play together
    extra_curves: ExtraCurves | None  # if this result or the one before it stands alone
    replaces: Clips | None = None  # the results that `base` only stands in for

    @property
    def plays_its_fit(self) -> bool:
        """Marked keys and layers play the motion itself."""
        return self.options.output == "REDUCE" and not self.wanted
