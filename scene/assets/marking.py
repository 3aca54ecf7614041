"""Makes a result an asset, and notes on it what applying it in another file needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import bpy

from ...core.steps import Array
from .. import results
from ..actions import Clip, Clips
from ..pictures import png
from ..store import cuts, records
from ..store.adopting import ASSET

VERSION = 1
ORIGINAL = " (original)"  # ends the name of an action that gave way to a clip
CREDITS = ("author", "copyright", "license")


@dataclass(frozen=True)
class Listing:
    """What the Asset Browser shows of a clip."""

    name: str
    catalog_id: str
    description: str
    tags: list[str]
    picture: Array  # (height, width, 3) bytes


def mark(clips: Clips, listing: Listing) -> None:
    """Make the first of these new results the asset. The others play along when it is applied."""
    (lead, result), *partners = clips.items()
    action, source = result.action, results.source_of(result).action
    take = take_of(result)
    render, pose = bpy.context.scene.render, getattr(lead, "pose", None)
    with as_no_edit(action):
        _rename(action, listing.name, source)
        action.asset_clear()
        action.asset_mark()
        asset = action.asset_data
        asset.catalog_id, asset.description = listing.catalog_id, listing.description
        for tag in listing.tags:
            asset.tags.new(tag)
        if take.asset_data:
            for tag in take.asset_data.tags:
                asset.tags.new(tag.name, skip_if_exists=True)
            for field in CREDITS:
                setattr(asset, field, getattr(take.asset_data, field))
        action[ASSET] = {
            "version": VERSION,
            "fps": render.fps / render.fps_base,
            "type": lead.id_type,
            "slot": result.slot,
            "rotation_modes": [
                {"bone": bone.name, "mode": bone.rotation_mode}
                for bone in (pose.bones if pose else ())
            ],
            "partners": [
                {"type": block.id_type, "name": block.name, "slot": clip.slot}
                | ({} if clip.action == action else {"action": clip.action})
                for block, clip in partners
            ],
        }
    png.set_preview(action, listing.picture)


def take_of(clip: Clip) -> bpy.types.Action:
    """The action that a result or a cut was first made from. Any other clip's is its own."""
    return cuts.whole(results.source_of(clip)).action


def unmark(block: bpy.types.ID) -> None:
    """Make an asset ordinary data, which the file still keeps."""
    if not block.asset_data or block.library:
        return
    with as_no_edit(block):
        block.asset_clear()
        block.pop(ASSET, None)
    block.use_fake_user = True


def vacate(names: set[str]) -> None:
    """Rename the actions that have these names, such as a character's own."""
    for action in [a for a in bpy.data.actions if a.name in names and not a.library]:
        with as_no_edit(action):
            action.name += ORIGINAL


@contextmanager
def names_kept() -> Iterator[None]:
    """Afterwards, every action has the name that it had before."""
    names = {action: action.name for action in bpy.data.actions}
    try:
        yield
    finally:
        renamed = [action for action, name in names.items() if action.name != name]
        for action in renamed * 2:  # twice, since one may still hold another's name
            action.name = names[action]


@contextmanager
def as_no_edit(*blocks: bpy.types.ID) -> Iterator[None]:
    """For a change that leaves the curves alone, which spares their checksum."""
    actions = (block for block in blocks if isinstance(block, bpy.types.Action))
    held = (result for action in actions for result in records.results_in(action))
    untouched = [
        result
        for result in filter(results.is_result, held)
        if results.record_of(result)["fingerprint"] == _checksum(result)
    ]
    yield
    for result in untouched:
        results.amend(result, fingerprint=_checksum(result))


def _checksum(result: Clip) -> str:
    return records.whole(result, results.record_of(result)["shape"])


def _rename(action: bpy.types.Action, name: str, source: bpy.types.Action) -> None:
    """A source that has the name gives way, and is called as a split's sources are."""
    stem = name.encode(errors="replace")[: cuts.LONGEST_NAME].decode(errors="ignore")
    taken = {other.name for other in bpy.data.actions if other not in (action, source)}
    names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
    name = next(candidate for candidate in names if candidate not in taken)
    if source.name == name and not source.library:
        source.name += cuts.SUFFIX
    action.name = name
