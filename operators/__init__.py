"""Operators. They import numpy and scipy on first use, so that Blender starts quickly."""

import bpy

from ..scene.actions import homing, lockstep, strides
from ..scene.export import stock_gltf
from ..scene.retargeting import leftovers
from ..state import cache
from . import (
    assets,
    cleaning,
    clip_settings,
    contacts,
    detail_watch,
    extract,
    file_watch,
    files,
    guarding,
    hold,
    key_watch,
    layers,
    limbs,
    live,
    looping,
    opening,
    pins,
    pose_strip,
    poses,
    retargeting,
    retargeting_files,
    review,
    settings,
    splitting,
    switching_off,
    time_drags,
)
from .stopping import stop_work

CLASSES: tuple[type, ...] = (
    clip_settings.KeyposeClipSettings,
    settings.KeyposePins,
    settings.KeyposeSettings,
    settings.KeyposeSliders,
    settings.KEYPOSE_OT_use_preset,
    settings.KEYPOSE_OT_add_preset,
    settings.KEYPOSE_OT_use_preview_range,
    settings.KEYPOSE_OT_use_knee,
    *switching_off.OPERATORS.values(),
    extract.KEYPOSE_OT_extract,
    extract.KEYPOSE_OT_analyse,
    retargeting.KeyposeRetargeting,
    retargeting.KEYPOSE_OT_retarget,
    retargeting_files.KEYPOSE_OT_retarget_files,
    retargeting.KEYPOSE_OT_bake,
    retargeting.KEYPOSE_OT_find_bone_map,
    retargeting.KEYPOSE_OT_pair_bone,
    retargeting.KEYPOSE_OT_reset_bone_map,
    cleaning.KEYPOSE_OT_remove_noise,
    cleaning.KEYPOSE_OT_lock_feet,
    splitting.KeyposeSplitting,
    splitting.KEYPOSE_OT_find_activities,
    splitting.KEYPOSE_OT_split,
    splitting.KEYPOSE_OT_show_clip,
    looping.KEYPOSE_OT_use_cycle,
    looping.KEYPOSE_OT_add_root_bone,
    live.KEYPOSE_OT_follow_slider,
    pins.KEYPOSE_OT_pin_frame,
    pins.KEYPOSE_OT_pin_markers,
    pins.KEYPOSE_OT_pin_contacts,
    pins.KEYPOSE_OT_clear_pins,
    poses.KeyposePoseTools,
    poses.KEYPOSE_OT_add_pose,
    poses.KEYPOSE_OT_remove_pose,
    time_drags.KEYPOSE_OT_slide_pose,
    time_drags.KEYPOSE_OT_retime_pose,
    time_drags.KEYPOSE_OT_insert_time,
    poses.KEYPOSE_OT_spread_edit,
    review.KeyposeMainPoses,
    review.KEYPOSE_OT_switch,
    review.KEYPOSE_OT_jump_to_key_pose,
    pose_strip.KEYPOSE_OT_jump_to_figure,
    review.KEYPOSE_OT_jump_to_worst,
    review.KEYPOSE_OT_jump_to_repair,
    review.KEYPOSE_OT_calculate_ghosts,
    layers.KeyposeDetail,
    layers.KEYPOSE_OT_set_detail,
    layers.KEYPOSE_OT_restore_detail,
    layers.KEYPOSE_OT_flatten,
    hold.KEYPOSE_OT_hold_contacts,
    limbs.KEYPOSE_OT_move_limb,
    contacts.KEYPOSE_OT_find_contacts,
    contacts.KEYPOSE_OT_clear_contacts,
    contacts.KEYPOSE_OT_drag_contact,
    opening.KEYPOSE_OT_open_motion,
    opening.KEYPOSE_OT_set_height,
    assets.KEYPOSE_OT_apply_clip,
    files.KEYPOSE_OT_save_storyboard,
    files.KEYPOSE_OT_export_gltf,
    files.KEYPOSE_OT_export_fbx,
)
HANDLERS = (
    # These come first, since the others may update the scene.
    (bpy.app.handlers.depsgraph_update_pre, homing.before_update),
    (bpy.app.handlers.frame_change_pre, homing.before_update),
    (bpy.app.handlers.depsgraph_update_post, homing.after_update),
    (bpy.app.handlers.frame_change_post, homing.after_update),
    (bpy.app.handlers.save_pre, homing.before_saving),
    (bpy.app.handlers.undo_post, homing.start_afresh),
    (bpy.app.handlers.redo_post, homing.start_afresh),
    (bpy.app.handlers.load_post, homing.start_afresh),
    (bpy.app.handlers.depsgraph_update_post, key_watch.follow_edits),
    (bpy.app.handlers.frame_change_pre, key_watch.follow_pending),
    (bpy.app.handlers.undo_pre, key_watch.before_undo),
    (bpy.app.handlers.redo_pre, key_watch.before_undo),
    (bpy.app.handlers.undo_post, key_watch.after_undo),
    (bpy.app.handlers.redo_post, key_watch.after_undo),
    (bpy.app.handlers.save_pre, key_watch.follow_all),
    (bpy.app.handlers.load_post, key_watch.follow_all),
    (bpy.app.handlers.depsgraph_update_post, lockstep.follow_edits),
    (bpy.app.handlers.frame_change_pre, lockstep.follow_pending),
    (bpy.app.handlers.depsgraph_update_post, detail_watch.watch),
    (bpy.app.handlers.load_post, detail_watch.note_all),
    (bpy.app.handlers.load_post, file_watch.upgrade_results),
    (bpy.app.handlers.depsgraph_update_post, strides.follow_edits),
    (bpy.app.handlers.frame_change_pre, strides.follow_pending),
    (bpy.app.handlers.depsgraph_update_post, leftovers.follow_actions),
    (bpy.app.handlers.frame_change_pre, leftovers.follow_actions),
    (bpy.app.handlers.undo_post, leftovers.note_all),
    (bpy.app.handlers.redo_post, leftovers.note_all),
    (bpy.app.handlers.load_post, leftovers.note_all),
    (bpy.app.handlers.depsgraph_update_post, cache.drop_edited),
    (bpy.app.handlers.frame_change_pre, cache.drop_pending),
    (bpy.app.handlers.undo_pre, stop_work),
    (bpy.app.handlers.redo_pre, stop_work),
    (bpy.app.handlers.load_pre, stop_work),
    (bpy.app.handlers.save_pre, stock_gltf.restore),
    (bpy.app.handlers.undo_post, cache.clear),
    (bpy.app.handlers.redo_post, cache.clear),
    (bpy.app.handlers.load_post, cache.clear),
    (bpy.app.handlers.load_post, settings.upgrade),
    (bpy.app.handlers.save_pre, settings.upgrade),
    (bpy.app.handlers.animation_playback_pre, pose_strip.playback_changed),
    (bpy.app.handlers.animation_playback_post, pose_strip.playback_changed),
    # Blender 4.2 has no handler for appending.
    (getattr(bpy.app.handlers, "blend_import_post", []), file_watch.upgrade_results),
)


def register() -> None:
    for cls in CLASSES:
        guarding.guard(cls)
        bpy.utils.register_class(cls)
    bpy.types.Scene.keypose = bpy.props.PointerProperty(type=settings.KeyposeSettings)
    bpy.types.Scene.keypose_detail = bpy.props.PointerProperty(type=layers.KeyposeDetail)
    bpy.types.Scene.keypose_retargeting = bpy.props.PointerProperty(
        type=retargeting.KeyposeRetargeting
    )
    bpy.types.Object.keypose_retargeting = bpy.props.StringProperty(
        options={"HIDDEN"}, override={"LIBRARY_OVERRIDABLE"}
    )
    bpy.types.WindowManager.keypose = bpy.props.PointerProperty(type=settings.KeyposeSliders)
    bpy.types.WindowManager.keypose_main_poses = bpy.props.PointerProperty(
        type=review.KeyposeMainPoses
    )
    bpy.types.WindowManager.keypose_pose_tools = bpy.props.PointerProperty(
        type=poses.KeyposePoseTools
    )
    bpy.types.WindowManager.keypose_splitting = bpy.props.PointerProperty(
        type=splitting.KeyposeSplitting
    )
    for handlers, handler in HANDLERS:
        handlers.append(handler)


def unregister() -> None:
    stop_work()
    cache.clear()
    for handlers, handler in HANDLERS:
        handlers.remove(handler)
    del bpy.types.Scene.keypose, bpy.types.WindowManager.keypose
    del bpy.types.WindowManager.keypose_main_poses, bpy.types.WindowManager.keypose_pose_tools
    del bpy.types.Scene.keypose_detail, bpy.types.WindowManager.keypose_splitting
    del bpy.types.Scene.keypose_retargeting, bpy.types.Object.keypose_retargeting
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
