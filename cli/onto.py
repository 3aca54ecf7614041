"""`--onto`: the clips of an input land on the character, in a worker."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy

from ..core.body.humanoid import parsed_bone_map
from ..core.errors import KeyposeError
from ..core.math.time_map import TimeMap
from ..core.steps import finish
from ..scene import extraction, files, onto, scaling, subjects
from ..scene.actions import playing
from ..scene.assets import marking
from ..scene.export.partners import playing_along
from ..scene.retargeting import character_files, motion_files, stored_map
from ..scene.retargeting.kinds import character_of
from ..scene.split.takes import LongTake
from ..scene.store import inventory
from ..scene.subjects.armature import Armature
from . import digests, extracting, splitting
from .extracting import Outcome
from .settings import Settings


@dataclass(frozen=True)
class CharacterFile:
    """A character that has been checked, as a .blend that opens quickly."""

    blend: Path
    armature: str
    digest: str  # of the file, and of the libraries and textures that it uses
    folder: TemporaryDirectory[str] | None  # holds the .blend of an imported character


def check(settings: Settings) -> str:
    """Refuse a character that no clip could land on. Returns its digest."""
    character = _prepared(settings)
    bones = character_of(open_character(settings)).skeleton().names[1:]
    for bone in parsed_bone_map(settings.retargeting.bone_map).values():
        if bone and bone not in bones:
            why = 'The bone map names "{}", which is no bone of "{}"'
            raise KeyposeError(why, bone, character.armature)
    return character.digest


def open_character(settings: Settings) -> bpy.types.Object:
    """Replace the open file with the character's, and return its armature."""
    character = _prepared(settings)
    files.load(character.blend)
    obj = bpy.context.scene.objects[character.armature]
    scaling.set_height(obj, settings.height)
    if obj in bpy.context.view_layer.objects[:] and bpy.context.mode == "OBJECT":
        bpy.context.view_layer.objects.active = obj
    return obj


def land(path: Path, settings: Settings) -> tuple[list[Outcome], list[str]]:
    """The outcomes and the failures of the open input, which gives way to the character's file."""
    if (failures := extracting.failures_of_file()) and not inventory.animations():
        return [], failures
    file = motion_files.read_open(path, settings.options)
    obj, outcomes = open_character(settings), list[Outcome]()
    _stop_partners(obj)
    labels = {label for _, label in file.markers if settings.split}
    marking.vacate(labels | {onto.wanted_name(file, capture) for capture in file.captures})
    if settings.bones:
        extracting.select(obj, settings.bones)
    for capture in file.captures:
        try:
            with ExitStack() as changes:
                clip = onto.arrival(file, capture)
                controls = finish(onto.give_source(clip, obj, settings.retargeting, changes))
                clip_settings = replace(settings, options=clip.options(settings.options))
                markers = [(clip.frame(frame), name) for frame, name in file.markers]
                outcomes += _extract(obj, controls, clip.name, clip_settings, markers)
        except KeyposeError as error:
            file.fail(capture.origin, error)
    if shown := playing.current(obj):
        scene = bpy.context.scene
        scene.frame_start, scene.frame_end = map(round, shown.action.frame_range)
    return outcomes, failures + file.failures


def _stop_partners(obj: bpy.types.Object) -> None:
    """What its shape keys and props play belongs to its own action, and not to the new clips."""
    subject = Armature(obj, (obj,))
    for block, clip in playing_along(subject, subject.clips()).items() if subject.clips() else ():
        if block.is_editable and not playing.strip_of(block):
            clip.keep()
            playing.put(block, block.animation_data, None)


def _extract(
    obj: bpy.types.Object,
    controls: list[bpy.types.Object],
    name: str,
    settings: Settings,
    markers: list[tuple[float, str]],
) -> list[Outcome]:
    subject, names = Armature(obj, (obj,)), {"source": name, "armature": obj.name}
    members = subjects.distinct([subject, *map(subjects.lead, controls)])
    if not settings.split:
        [report] = finish(extraction.extract_all([extraction.Request(subject, settings.options)]))
        clips = {block: clip for member in members for block, clip in member.clips().items()}
        return [Outcome(subject, clips, report, names)]
    # The input's markers cut it, and not those of the character's file.
    scene = bpy.data.scenes.new("Markers")
    try:
        for frame, label in markers:
            scene.timeline_markers.new(label, frame=int(frame))
        take = LongTake(
            [(member, member.clips()) for member in members], settings.options, TimeMap()
        )
        pieces = splitting.split(take, settings, scene)
    finally:
        bpy.data.scenes.remove(scene)
    return [
        Outcome(subject, p.results, p.report, names | {"clip": splitting.entry(p)}) for p in pieces
    ]


def _prepared(settings: Settings) -> CharacterFile:
    is_mapped = bool(parsed_bone_map(settings.retargeting.bone_map))
    return _prepare(settings.onto, settings.onto_digest, settings.exporting.frame_rate, is_mapped)


@lru_cache(maxsize=2)
def _prepare(name: str, _digest: str, frame_rate: float, is_mapped: bool) -> CharacterFile:
    """A worker imports the character once. The digest tells a changed file from the cached one."""
    path = Path(name)
    digests.of_input(path)  # refuses what is no regular file
    character_files.load(path, frame_rate or None)
    has_maps = any(map(stored_map.has_corrections, inventory.armatures()))
    obj = character_files.find(is_mapped or has_maps)
    blocks = (*bpy.data.libraries, *(image for image in bpy.data.images if image.filepath))
    owners = {b: b.library if isinstance(b, bpy.types.Image) else None for b in blocks}
    used = sorted(Path(bpy.path.abspath(b.filepath, library=owners[b])) for b in blocks)
    digest = digests.of_input(path, *(file for file in used if file.is_file()))
    if path.suffix.lower() == ".blend":
        return CharacterFile(path, obj.name, digest, None)
    folder = TemporaryDirectory()
    for action in bpy.data.actions:  # an importer may leave its further takes without a user
        action.use_fake_user = True
    files.save(blend := Path(folder.name, "character.blend"))
    return CharacterFile(blend, obj.name, digest, folder)
