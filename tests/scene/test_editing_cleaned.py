"""The pose tools and Hold Contacts go by the cleaned motion, and not by the raw capture."""

import bpy
import numpy as np
import pytest
from extracting import extract
from playback import Recording
from rigs import add_noise
from walks import FRAMES, fk_walk, move


def cleaned_walk(**options):
    obj = fk_walk("ZXY")
    add_noise(obj, 0.02)
    report = extract(denoise=True, **options)
    return obj, report, Recording(obj, FRAMES, halfway=False)


def test_cleaning_is_no_edit():
    _, report, cleaned = cleaned_walk(output="LAYERS", lock_feet=True)
    with pytest.raises(RuntimeError, match="no edit to spread"):
        bpy.ops.keypose.spread_edit(frame=report.key_frames[3])
    bpy.ops.keypose.hold_contacts()
    assert cleaned.errors().worst < 0.001


@pytest.mark.parametrize(
    ("output", "lock_feet", "again", "limit"),
    [
        ("LAYERS", False, False, 0.1),
        ("LAYERS", True, True, 0.1),
        ("REDUCE", False, True, 1),
        ("REDUCE", True, True, 1),
    ],
)
def test_feet_go_back_to_the_cleaned_motion(output, lock_feet, again, limit):
    options = {"output": output, "lock_feet": lock_feet}
    obj, report, cleaned = cleaned_walk(**options)
    move(obj, "Hips", (0, 0, -0.1))
    if again:
        report = extract(denoise=True, keep_edits=True, **options)
    bpy.ops.keypose.hold_contacts()
    errors = cleaned.errors().table
    assert len(report.contacts) >= 5
    for each in report.contacts:
        during = np.arange(each.start, each.end + 1, dtype=int)
        assert errors[during, cleaned.bones.index(each.name)].max() < limit
