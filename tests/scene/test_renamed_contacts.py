"""The user's contacts follow a foot that is renamed."""

import json

import bpy
import pytest
from extracting import extract
from playback import Recording
from walks import FRAMES, fk_walk, move


@pytest.mark.parametrize("steps", ["", "extract", "extract switch"])
def test_contacts_follow_a_renamed_foot(steps):
    obj, settings = fk_walk(), bpy.context.scene.keypose
    settings.set_contacts(obj, {"Foot.L": [(10, 20)], "Foot.R": []})
    if "extract" in steps:
        extract(**settings.values_for(obj))
    obj.data.bones["Foot.L"].name = 'Paw "L"'
    if "switch" in steps:
        bpy.ops.keypose.switch()
    assert json.loads(settings.contacts_for(obj)) == {'Paw "L"': [[10, 20]], "Foot.R": []}
    report = extract(**settings.values_for(obj))
    assert [(each.name, each.start, each.end) for each in report.contacts] == [('Paw "L"', 10, 20)]


def test_a_renamed_foot_is_still_held_after_a_look_at_the_source():
    obj = fk_walk()
    extract()
    obj.data.bones["Foot.L"].name = "Paw"
    bpy.ops.keypose.switch()
    source = Recording(obj, FRAMES, halfway=False)
    bpy.ops.keypose.switch()
    move(obj, "Hips", (0, 0, -0.1))
    bpy.ops.keypose.hold_contacts()
    assert source.errors().table[10:20, source.bones.index("Paw")].max() < 0.1
