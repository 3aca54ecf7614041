"""Gives the BVH inputs of one skeleton one rest pose, so that their clips can be combined."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from math import hypot
from pathlib import Path

from ..core.errors import KeyposeError
from ..formats import bvh
from .outputs import Conversion

Offsets = tuple[str, ...]


def shared(jobs: list[Conversion]) -> list[Conversion]:
    """Each job gets the free offsets that are commonest for its skeleton. No motion changes."""
    skeletons: dict[object, dict[Path, Offsets]] = defaultdict(dict)
    for job in jobs:
        if hierarchy := _hierarchy(job):
            skeletons[hierarchy.joints][job.path] = hierarchy.free_offsets
    replacements: dict[Path, Offsets] = {}
    for offsets_by_path in skeletons.values():
        counts = Counter(offsets_by_path.values())
        *_, chosen = min((-count, _extent(offsets), offsets) for offsets, count in counts.items())
        replacements |= {
            path: chosen for path in offsets_by_path if offsets_by_path[path] != chosen
        }
    return [_with_offsets(job, replacements.get(job.path, ())) for job in jobs]


def _hierarchy(job: Conversion) -> bvh.Hierarchy | None:
    """None for other inputs, and for a damaged one, which its worker will report."""
    if not job.settings.onto and job.path.suffix.lower() == ".bvh" and job.path.is_file():
        errors = OSError, UnicodeError, KeyposeError
        with suppress(*errors), job.path.open(encoding=job.settings.bvh.encoding) as file:
            return bvh.hierarchy(file)
    return None


def _extent(offsets: Offsets) -> float:
    """The least belongs to the rest pose that stands nearest to the origin."""
    return hypot(*map(float, " ".join(offsets).split()))


def _with_offsets(job: Conversion, offsets: Offsets) -> Conversion:
    dialect = replace(job.settings.bvh, free_offsets=offsets)
    return replace(job, settings=replace(job.settings, bvh=dialect))
