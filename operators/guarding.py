"""Wraps every operator's methods with what all of them need.

Actions that were swapped for Blender's glTF exporter are restored first, and a `KeyposeError`
becomes an error report.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import bpy

from ..core.errors import KeyposeError, within_memory
from ..scene.export import stock_gltf
from .messages import translate

Method = Callable[..., set[str]]


def guard(cls: type) -> None:
    if issubclass(cls, bpy.types.Operator):
        for name in ("execute", "invoke", "modal"):
            method = getattr(cls, name, None)
            if method and not hasattr(method, "__wrapped__"):
                setattr(cls, name, _guarded(method, with_event=name != "execute"))


def _guarded(method: Method, with_event: bool) -> Method:
    """Blender counts a method's arguments, so there is a wrapper for each number."""

    def execute(operator: Any, context: Any) -> set[str]:
        return _run(method, operator, context)

    def handle(operator: Any, context: Any, event: Any) -> set[str]:
        return _run(method, operator, context, event)

    return wraps(method)(handle) if with_event else wraps(method)(execute)


def _run(method: Method, operator: Any, context: Any, *event: Any) -> set[str]:
    stock_gltf.restore()
    try:
        with within_memory():
            return method(operator, context, *event)
    except KeyposeError as error:
        operator.report({"ERROR"}, translate(error.message, operator))
    if method.__name__ == "modal" and hasattr(operator, "cancel"):
        operator.cancel(context)
    return {"CANCELLED"}
