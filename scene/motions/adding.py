"""Curves for the channels that a source has none for."""

from collections.abc import Mapping
from typing import Any

from ...core.model.motion import Motion
from ...core.steps import Array
from ..actions.copying import AddedCurve
from ..subjects import joints
from ..subjects.subject import Subject


def added_curves(subject: Subject, motion: Motion, new: Mapping[Any, Array]) -> list[AddedCurve]:
    """The curves to create for the motion's added channels, from new keys by channel id."""
    owners = subject.owners()
    places = sorted(place for place in new if place in motion.added)
    return [
        AddedCurve(owners[j].id_data, *joints.path_of(owners[j], component), new[j, component])
        for j, component in places
    ]
