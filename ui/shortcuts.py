"""The pose tools' shortcuts. Users change them in Preferences, under Keymap."""

import bpy

KEYMAPS = {"Dopesheet": "DOPESHEET_EDITOR", "Pose": "EMPTY"}
# With Shift and Alt, which Blender's own keymaps leave free on these keys.
KEYS = {
    "keypose.add_pose": "K",
    "keypose.remove_pose": "J",
    "keypose.slide_pose": "V",
    "keypose.retime_pose": "Y",
    "keypose.insert_time": "T",
    "keypose.spread_edit": "U",
    "keypose.move_limb": "L",
    "keypose.hold_contacts": "Q",
}

_added: list[tuple[bpy.types.KeyMap, bpy.types.KeyMapItem]] = []


def register() -> None:
    if config := bpy.context.window_manager.keyconfigs.addon:
        for name, space in KEYMAPS.items():
            keymap = config.keymaps.new(name, space_type=space)
            for operator, key in KEYS.items():
                item = keymap.keymap_items.new(operator, key, "PRESS", shift=True, alt=True)
                _added.append((keymap, item))
        keymap = config.keymaps.new("Dopesheet", space_type=KEYMAPS["Dopesheet"])
        for ctrl in (False, True):
            item = keymap.keymap_items.new("keypose.drag_contact", "LEFTMOUSE", "PRESS", ctrl=ctrl)
            _added.append((keymap, item))
        item = keymap.keymap_items.new("keypose.jump_to_figure", "LEFTMOUSE", "ANY")
        _added.append((keymap, item))


def unregister() -> None:
    for keymap, item in _added:
        keymap.keymap_items.remove(item)
    _added.clear()
