"""Writes the drafts of the combined files from the clips' outputs, in a worker."""

import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import KeyposeError
from ..formats.merging.fbx import FbxMerger
from ..formats.merging.glb import GlbMerger
from ..scene.assets.marking import ORIGINAL
from ..scene.combining import gathering, skeletons
from ..scene.export.names import clean_name
from ..scene.store import cuts
from .clip_names import Namer

MERGERS: dict[str, Any] = {".glb": GlbMerger, ".fbx": FbxMerger}


@dataclass(frozen=True, eq=False)
class Member:
    """One input's part in the combined files."""

    input: str  # its path below the folder that was searched
    name: str  # of its clip
    outputs: str  # the path of its own files, without the suffix
    fps: float
    actions: list[dict[str, str]]  # each result's name, its take's, and its object's
    # On a character, the exports' animations that are the input's. Any others are the character's.
    landed: list[str] | None = None

    def file(self, suffix: str) -> Path:
        return Path(self.outputs + suffix)


def assemble(
    members: list[Member], names: list[str], drafts: dict[str, str]
) -> dict[str, dict[str, Any]]:
    """Returns each input's clips and the causes for leaving some out. `names` are all inputs'."""
    left_out: dict[str, str] = {}
    members = _of_one_skeleton(members, left_out)
    if not members:
        raise KeyposeError(next(iter(left_out.values())))
    model = members[0]
    mergers = {s: MERGERS[s](model.file(s).read_bytes()) for s in MERGERS if s in drafts}
    namers = {suffix: Namer(names) for suffix in drafts}
    results, animations = {}, {}
    for member in sorted(members, key=lambda member: member.name):
        with _noting_failure(member, left_out):
            exports = {s: mergers[s].read(member.file(s).read_bytes()) for s in mergers}
            results[member] = _result_file(member, namers[".blend"])
            animations[member.input] = list(results[member].names.values())
            for suffix, clips in exports.items():
                new_names = _animation_names(member, clips.names, namers[suffix], member is model)
                mergers[suffix].add(clips, new_names)
                animations[member.input] = list(new_names.values())
    if model not in results:
        raise KeyposeError(left_out[model.input])
    for suffix in list(mergers):
        Path(drafts[suffix]).write_bytes(bytes(mergers.pop(suffix)))
    gathering.combine(results.pop(model), list(results.values()), drafts[".blend"])
    return {"animations": animations, "left_out": left_out}


def _of_one_skeleton(members: list[Member], left_out: dict[str, str]) -> list[Member]:
    """Those that have the commonest skeleton. The first has the most meshes, and is the model."""
    by_member = {}
    for member in members:
        objects = list(dict.fromkeys(action["object"] for action in member.actions))
        with _noting_failure(member, left_out):
            actions = [action["name"] for action in member.actions]
            by_member[member] = skeletons.read(member.file(".blend"), objects, actions)
    counts = Counter(skeleton.kind for skeleton in by_member.values())
    ranked = sorted(by_member, key=lambda m: (-counts[by_member[m].kind], -by_member[m].meshes))
    for member in ranked[1:]:
        if difference := by_member[ranked[0]].difference(by_member[member]):
            advice = "--onto puts all clips on one character"
            left_out[member.input] = f"{difference} as in {ranked[0].input}: {advice}"
    matching = (member for member in ranked if member.input not in left_out)
    return sorted(matching, key=lambda member: -by_member[member].meshes)


def _animation_names(
    member: Member, exported: list[str], namer: Namer, is_model: bool
) -> dict[str, str]:
    """The new names by the old. All files have the character's own, so only the model's count."""
    takes = [name for name in exported if member.landed is None or name in member.landed]
    names = dict(zip(takes, namer.of_takes(takes, member.name, member.input), strict=True))
    for name in exported if is_model else ():
        if name not in names:
            names[name] = namer.distinct(name + ORIGINAL if name in namer else name)
    return names


def _result_file(member: Member, namer: Namer) -> gathering.ResultFile:
    """The results of other objects than the first, such as props, are named after those too."""
    lead, stem = member.actions[0]["object"], Path(member.input).stem
    takes = {
        action["name"]: clean_name(action["take"].removesuffix(cuts.SUFFIX), stem)
        for action in member.actions
        if action["object"] == lead
    }
    new_names = namer.of_takes(list(takes.values()), member.name, member.input)
    names = dict(zip(takes, new_names, strict=True))
    for action in member.actions:
        if action["name"] not in names:
            names[action["name"]] = namer.distinct(f"{member.name}_{action['object']}")
    return gathering.ResultFile(member.file(".blend"), names, lead, member.fps)


@contextmanager
def _noting_failure(member: Member, left_out: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except KeyposeError as error:
        left_out[member.input] = str(error)
    except (OSError, ValueError, LookupError, struct.error):  # another program has saved one
        left_out[member.input] = "One of its result's files cannot be read: --force redoes them"
