"""`--as-assets` in a worker: each clip's name, description and tags."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy

from ..core.model.report import Report
from ..formats import thumbnail
from ..formats.catalogs import catalog_id
from ..formats.drawing import Drawing
from ..formats.storyboard import Figure
from ..scene import results
from ..scene.actions import Clips, stack
from ..scene.actions import clips as clips_in
from ..scene.assets import marking
from ..scene.export.names import clean_name
from ..scene.export.partners import playing_along
from ..scene.store import cuts
from .extracting import Outcome
from .settings import Settings

LENGTHS = {1: "under 1 s", 3: "1-3 s", 10: "3-10 s", 30: "10-30 s", float("inf"): "over 30 s"}
TRAVEL = {"IN_PLACE": "in place", "EXTRACT": "root motion"}


@contextmanager
def as_assets(
    outcomes: list[Outcome],
    entries: list[dict[str, Any]],
    pictures: list[Figure | Drawing],
    path: Path,
    settings: Settings,
) -> Iterator[None]:
    """The context in which to save. Entries get the saved names, and exports keep the old ones."""
    if not settings.catalog:
        yield
        return
    sources = [bpy.data.actions.get(entry["source"]) for entry in entries]
    with marking.names_kept():
        _mark_all(outcomes, pictures, path, settings)
        for entry, outcome, source in zip(entries, outcomes, sources, strict=True):
            entry["name"] = outcome.result.action.name
            entry["source"] = source.name if source else entry["source"]
        yield


def _mark_all(
    outcomes: list[Outcome], pictures: list[Figure | Drawing], path: Path, settings: Settings
) -> None:
    """Make one asset of each clip. Its props and shape keys go with it, and are not listed."""
    listed: set[bpy.types.Action] = set()
    leads: list[tuple[Outcome, Clips, Figure | Drawing]] = []
    pairs = zip(outcomes, pictures, strict=True)
    for outcome, picture in sorted(pairs, key=lambda pair: not pair[0].subject.is_skeleton):
        if outcome.result.action not in listed:
            along = playing_along(outcome.subject, outcome.results)
            clips = outcome.results | along
            listed |= {clip.action for clip in clips.values()}
            leads.append((outcome, clips, picture))
    for outcome, clips, picture in leads:
        is_whole_file = len(leads) == 1 and "clip" not in outcome.fields
        source_name = cuts.clip_name(results.source_of(outcome.result).action)
        name = path.stem if is_whole_file else clean_name(source_name, path.stem)
        marking.mark(clips, _listing(outcome, name, picture, path, settings))
    _unmark_repeats({outcome.result.action for outcome, _, _ in leads}, outcomes, settings)


def _unmark_repeats(
    marked: set[bpy.types.Action], outcomes: list[Outcome], settings: Settings
) -> None:
    """Other versions of the clips, and a character's own assets, which every file would repeat."""
    takes = {marking.take_of(outcome.result) for outcome in outcomes}
    versions = {
        action
        for action in bpy.data.actions
        if any(marking.take_of(clip) in takes for clip in clips_in(action, None))
    }
    for block in (set(bpy.data.user_map()) if settings.onto else versions) - marked:
        marking.unmark(block)


def _listing(
    outcome: Outcome, name: str, picture: Figure | Drawing, path: Path, settings: Settings
) -> marking.Listing:
    render, report = bpy.context.scene.render, outcome.report
    fps = render.fps / render.fps_base
    first, last = results.span(outcome.result)
    seconds = (last - first) / fps
    traits = _traits(report, settings) + ["layers"] * bool(stack.detail_of(outcome.result))
    length = next(label for limit, label in LENGTHS.items() if seconds < limit)
    facts = [f"{seconds:.2f} s at {fps:.5g} fps", *traits, f"{len(report.key_frames)} key poses"]
    file_name = path.name.encode(errors="replace").decode()
    description = f"{', '.join(facts)}. From {file_name}"
    tags = [*traits, length, f"{fps:.5g} fps"]
    pixels = (
        thumbnail.of_figure(picture) if isinstance(picture, Figure) else thumbnail.of_graph(picture)
    )
    return marking.Listing(name, catalog_id(settings.catalog), description, tags, pixels)


def _traits(report: Report, settings: Settings) -> list[str]:
    if not report.course:
        return []
    travel = TRAVEL.get(settings.options.root_motion)
    return ["loop"] * report.course.is_loop + ([travel] if travel else [])
