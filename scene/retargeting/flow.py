"""The calls behind the Retarget and Bake buttons, and behind scripts."""

from contextlib import ExitStack
from dataclasses import replace

import bpy

from ...core.body.body import find_body
from ...core.body.humanoid import Pair, bone_pairs, is_four_legged, paired, parsed_bone_map
from ...core.errors import KeyposeError
from ...core.filters.retarget import retargeted
from ...core.model.kinematics import heads_and_tails
from ...core.model.report import Report
from ...core.model.rest import rest_world, unstretched
from ...core.options import Options
from ...core.progress import share
from ...core.retargeting import Retargeting
from ...core.steps import Array, Steps
from .. import extraction
from ..actions import playing
from ..subjects import inputs
from . import baking, captures, sources, stored_map
from .constrained_player import followed_objects
from .kinds import character_of

# Where these parts of the work end on the progress bar. The extraction takes the rest.
READ, TRANSFERRED, KEYED = 0.1, 0.25, 0.35


def retarget(
    capture: bpy.types.Object, obj: bpy.types.Object, wishes: Retargeting, options: Options
) -> Steps[Report]:
    """Give the character a source that plays like the capture, and extract that. All or nothing."""
    check_pair(capture, obj)
    take = yield from share(0, READ, captures.of(capture, options))
    with ExitStack() as transactions:
        yield from give_source(take, obj, wishes, transactions, leader=capture)
        return (yield from _extracted(obj, options, take.motion.times))


def give_source(
    capture: captures.Capture,
    obj: bpy.types.Object,
    wishes: Retargeting,
    transactions: ExitStack,
    name: str = "",
    leader: bpy.types.Object | None = None,
) -> Steps[list[bpy.types.Object]]:
    """Give the character a dense source, which an error within `transactions` takes back.

    Without a `name` it replaces an untouched one of the same capture. `leader` is the capture's
    armature, if that is in the file. Returns the other objects that got a source, as controls.
    """
    motion, world, origin = capture.motion, capture.world, capture.origin
    bone_map = stored_map.corrections_for(capture.bones, obj) | parsed_bone_map(wishes.bone_map)
    changes = transactions.enter_context(sources.transaction(obj))
    changes.clear(baking.in_the_way(obj, leader))
    curves = changes.constant_curves()
    with playing.changed(obj.animation_data, use_nla=False), ExitStack() as undo:
        changes.put(changes.rest)
        for target in followed_objects(obj):  # an earlier clip has moved these from their places
            if sources.origin_of(playing.current(target)):
                sources.Transaction(target, undo).clear(())
        character = character_of(obj)
        skeleton = character.skeleton()
        known_roles = character.roles(skeleton)
        capture_roles, roles = paired(motion.rig, skeleton, bone_map, world, known_roles)
        is_animal = not bone_map and is_four_legged(capture_roles, world)
        if is_animal and not is_four_legged(roles, rest_world(skeleton)):
            raise KeyposeError('"{}" goes on four legs, and "{}" on two', origin[0], obj.name)
        ends = heads_and_tails(world, motion.rig.tails)
        body = yield from share(READ, TRANSFERRED, find_body(motion, ends))
        # A stretched object stretches the motion too, which leaves planted feet planted.
        steps = retargeted(body, world, capture_roles, unstretched(skeleton), roles)
        moved = replace((yield from share(READ, TRANSFERRED, steps)), rig=skeleton)
        solving = character.curves_by_object(moved, roles, wishes.ik)
        controls = yield from share(TRANSFERRED, KEYED, solving)
    curves |= controls.pop(obj)
    title, replaces = name or origin[-1], not name
    changes.assign(name or f"{title} on {obj.name}", origin, curves, moved.times, replaces)
    for target, path in controls.items():
        _check_editable(target)
        target_changes = transactions.enter_context(sources.transaction(target))
        target_changes.clear(())
        target_changes.assign(f"{title} on {target.name}", origin, path, moved.times, replaces)
    return list(controls)


def bake(obj: bpy.types.Object, options: Options) -> Steps[Report]:
    """Key what the rig's constraints make it do, switch those off, and extract. All or nothing."""
    check_character(obj)
    if not (ties := baking.ties(obj)):
        raise KeyposeError('"{}" follows nothing that is animated', obj.name)
    times = captures.frames_of(obj, options)
    curves = yield from share(0, KEYED, baking.baked(obj, times))
    leaders = sorted({leader.name for tie in ties for leader in tie.leaders})
    with sources.transaction(obj) as changes:
        changes.clear(tie.constraint for tie in ties)
        changes.assign(f"{obj.name} baked", leaders, curves, times)
        return (yield from _extracted(obj, options, times))


def pairs(capture: bpy.types.Object, obj: bpy.types.Object) -> Steps[list[Pair]]:
    """Which of the capture's bones moves which of the character's. Changes nothing."""
    check_pair(capture, obj)
    motion, world = yield from captures.read(capture, Options(denoise=True))
    character, bone_map = character_of(obj), stored_map.corrections(capture, obj)
    skeleton, world = character.skeleton(), world[..., motion.is_sample]
    capture_roles, roles = paired(motion.rig, skeleton, bone_map, world, character.roles(skeleton))
    return bone_pairs(motion.rig, capture_roles, skeleton, roles)


def check_pair(capture: bpy.types.Object, obj: bpy.types.Object) -> None:
    _check_armature(capture)
    check_character(obj)
    if capture == obj:
        raise KeyposeError("The capture and the character must be two armatures")
    if obj in inputs.upstream(capture) and not baking.in_the_way(obj, capture):
        raise KeyposeError('"{}" follows "{}", so it cannot move it', capture.name, obj.name)


def check_character(obj: bpy.types.Object) -> None:
    _check_armature(obj)
    _check_editable(obj)


def _check_editable(obj: bpy.types.Object) -> None:
    if obj.library:
        raise KeyposeError('"{}" is linked: make a library override first', obj.name)
    if obj.animation_data and obj.animation_data.use_tweak_mode:
        raise KeyposeError('Leave the NLA\'s tweak mode on "{}" first', obj.name)


def _check_armature(obj: bpy.types.Object) -> None:
    if not (isinstance(obj, bpy.types.Object) and obj.type == "ARMATURE"):
        raise KeyposeError('"{}" is no armature', getattr(obj, "name", obj))
    if reason := playing.missing(obj) or playing.missing(obj.data):
        raise KeyposeError(reason)
    if obj.mode == "EDIT":
        raise KeyposeError("Leave Edit Mode first")
    if not (obj.pose and obj.pose.bones):
        raise KeyposeError("The armature has no bones")


def _extracted(obj: bpy.types.Object, options: Options, times: Array) -> Steps[Report]:
    """The source holds the options' range and no more, so all of it is extracted."""
    pins = options.pins
    if (options.frame_start, options.frame_end) != (None, None):
        pins = tuple(pin for pin in pins if times[0] <= pin <= times[-1])
    whole = replace(options, frame_start=None, frame_end=None, pins=pins)
    return (yield from share(KEYED, 1, extraction.extract(obj, whole)))
