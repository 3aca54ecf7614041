"""The shortcuts take none of Blender's."""

from pathlib import Path

import bpy
import pytest

from keypose.ui import shortcuts

# The keymaps that get a key in the dope sheet or in Pose Mode.
SHARING = (
    *("Window", "Screen", "Frames", "Animation", "Markers", "View2D", "User Interface", "Region"),
    *("Dopesheet", "Pose", "3D View", "Object Non-modal", "Time Scrub", "Generic", "Weight Paint"),
)


@pytest.mark.parametrize("name", ["blender_default", "industry_compatible_data"])
def test_no_shortcut_is_taken(name):
    folder = Path(bpy.utils.preset_paths("keyconfig")[0], "keymap_data")
    data = bpy.utils.execfile(str(folder / f"{name}.py"))
    taken = {
        event["type"]
        for keymap, _, content in data.generate_keymaps(data.Params())
        if keymap.startswith(SHARING) and "Modal" not in keymap
        for _, event, _ in content["items"]
        if event.get("any") or (event.get("shift") and event.get("alt") and not event.get("ctrl"))
    }
    assert taken
    assert not taken & set(shortcuts.KEYS.values())
