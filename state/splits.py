"""The clips that a take has been split into."""

from ..scene import results
from ..scene.actions import Clip
from ..scene.store import cuts, pairing


def by_name(clip: Clip) -> dict[str, Clip]:
    """The cuts of the take that a clip is or belongs to, under their results' names."""
    take_cuts = cuts.of(cuts.whole(results.source_of(clip)))
    return {name_of(pairing.counterpart(cut) or cut): cut for cut in take_cuts}


def name_of(clip: Clip) -> str:
    return cuts.clip_name(clip.action).replace(results.POSES, "")
