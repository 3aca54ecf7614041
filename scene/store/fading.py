"""The Detail slider. A modifier on each detail curve fades it, so its keys never change."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import bpy

from ..actions import playing
from ..actions.stack import NAME


def amount(curve: bpy.types.FCurve) -> float:
    """The share of the curve that plays, from 0 to 1."""
    fader = _fader(curve)
    return 1 - fader.influence if fader else 1.0


def fade(curve: bpy.types.FCurve, neutral: float, share: float) -> None:
    """Blend the curve towards its `neutral` value, so that only `share` of it plays."""
    fader = _fader(curve)
    if share < 1:
        fader = fader or curve.modifiers.new("GENERATOR")
        fader.name, fader.use_influence, fader.influence = NAME, True, 1 - share
        fader.coefficients[0], fader.coefficients[1] = neutral, 0
    elif fader:
        curve.modifiers.remove(fader)


@contextmanager
def suspended(curves: Iterable[bpy.types.FCurve]) -> Iterator[None]:
    """Let the curves play in full for a while."""
    with ExitStack() as undo:
        for fader in filter(None, map(_fader, curves)):
            undo.enter_context(playing.changed(fader, mute=True))
        yield


def _fader(curve: bpy.types.FCurve) -> bpy.types.FModifier | None:
    return next((modifier for modifier in curve.modifiers if modifier.name == NAME), None)
