"""The latest analysis, which the slider, the chart and the next fit share."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import bpy

from .cache import Cache
from .clips import blocks_of, source_of, subject_of

if TYPE_CHECKING:
    from ..core.options import Options
    from ..core.stages.analyse import Analysis
    from ..core.stages.count import Chart
    from ..core.steps import Steps

# Any change to the rig makes an analysis unfit for extracting, but its chart stays worth showing.
_exact: Cache[Analysis] = Cache()
_charts: Cache[Chart] = Cache()


def chart(obj: bpy.types.Object) -> Chart | None:
    source = source_of(obj)
    return _charts.get((source.action,), (source.slot, obj.session_uid))


def analyse(obj: bpy.types.Object, options: Options, reuse: bool = True) -> Steps[Analysis]:
    from ..scene import extraction
    from ..scene.store import keeping

    source = source_of(obj)
    # Any object may be a mesh that the subject deforms, or a prop that it carries.
    around = bpy.context.scene.objects
    blocks = (*blocks_of(obj), *around, *(other.data for other in around if other.data))
    analysis = _exact.get(blocks, source.slot)
    kept = keeping.wanted(subject_of(obj), options)
    if not (reuse and analysis and analysis.suits(options, kept.edits if kept else None)):
        analysis = yield from extraction.analyse(obj, options)
        _exact.put(blocks, source.slot, analysis)
    return analysis


def make_chart(obj: bpy.types.Object, options: Options) -> Steps[None]:
    from ..core.stages import count

    source, analysis = source_of(obj), (yield from analyse(obj, replace(options, count=0)))
    _charts.put(
        (source.action,), (source.slot, obj.session_uid), (yield from count.chart(analysis))
    )
