"""The latest analysis, which the slider, the chart and the next fit share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import bpy

from .base import source_of
from .cache import Cache

if TYPE_CHECKING:
    from ..core.analysis import Analysis
    from ..core.options import Options
    from ..core.steps import Steps

# Any change to the rig makes an analysis unfit for extracting, but its chart stays worth showing.
_exact: Cache[Analysis] = Cache()
_shown: Cache[Analysis] = Cache()


def shown(obj: bpy.types.Object) -> Analysis | None:
    source = source_of(obj)
    return _shown.get((source.action,), (source.slot, obj.session_uid))


def analyse(obj: bpy.types.Object, options: Options, reuse: bool = True) -> Steps[Analysis]:
    from ..scene import extraction

    source = source_of(obj)
    blocks = obj, obj.data, source.action
    analysis = _exact.get(blocks, source.slot)
    if not (reuse and analysis and analysis.suits(options)):
        analysis = yield from extraction.analyse(obj, options)
        _exact.put(blocks, source.slot, analysis)
        _shown.put((source.action,), (source.slot, obj.session_uid), analysis)
    return analysis
