"""Esc: no step before the last changes the file, and the last leaves the bulk to the others."""

from itertools import islice

import pytest
import rigs
from extracting import extract, snapshot

from keypose.core.options import Options
from keypose.core.steps import STEP_SIZE
from keypose.scene import extraction, results
from keypose.scene.actions import keys, playing


@pytest.mark.parametrize("output", ["REDUCE", "LAYERS"])
@pytest.mark.parametrize("has_result", [False, True])
def test_stopping_while_the_keys_are_written_changes_nothing(limb, output, has_result):
    options = Options(output=output)
    if has_result:
        extract(output=output, tolerance=3)
    before = snapshot()
    for count in range(0, 1000, 3):
        steps = extraction.extract(limb, options)
        writing = (stage for stage in steps if stage == keys.WRITING)
        if next(islice(writing, count, None), None) is None:
            break
        steps.close()
        assert snapshot() == before
    assert count > 6
    assert not results.is_edited(playing.current(limb))


def test_the_detail_of_a_long_take_is_written_and_read_a_little_at_a_time(monkeypatch):
    frames = 3000
    obj = rigs.animate(rigs.armature(rigs.humanoid()), range(frames))
    touched = [0]

    def counting(function):
        def counted(curve, *args):
            returned = function(curve, *args)
            touched[-1] += len(curve.keyframe_points)
            return returned

        return counted

    for name in ("write", "positions"):
        monkeypatch.setattr(keys, name, counting(getattr(keys, name)))
    steps = extraction.extract(obj, Options(output="LAYERS"))
    touched.extend(0 for stage in steps if stage == keys.WRITING)  # a new count for each step
    assert sum(touched[1:]) > 20 * STEP_SIZE
    assert max(touched[1:]) < 4 * STEP_SIZE
