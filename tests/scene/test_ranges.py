"""Reading and rewriting a few frames of a result in place."""

import numpy as np
from extracting import extract
from playback import curves_of

from keypose.scene import subjects
from keypose.scene.actions import keys
from keypose.scene.tools import ranges
from keypose.scene.tools.target import EditedResult


def test_a_range_is_read_as_it_plays(limb):
    extract()
    subject = subjects.lead(limb)
    motion = EditedResult(subjects.lead(limb)).poses(ranges.frames_of(9.5, 12))
    assert motion.times.tolist() == [9.5, 10, 11, 12]
    channels = subject.channels(subject.clips())
    assert motion.values[:, 2].tolist() == [channels[i].curve.evaluate(11) for i in motion.ids]


def test_splicing_changes_only_its_range(limb):
    extract()
    curve, rng = (
        max(curves_of(limb), key=lambda c: len(c.keyframe_points)),
        np.random.default_rng(0),
    )
    for count in (5, 0, 3, 3, 1, 9):
        old = keys.read(curve)[list(keys.SHAPE_FIELDS)]
        frames = np.sort(rng.choice(np.arange(20, 41), count, replace=False))
        new = keys.straight(np.column_stack([frames, rng.random(count)]))
        some = ranges.span(curve, 20, 40, margin=1)  # Blender reshapes a new key's neighbours
        near = ranges.keys_in(curve, some)
        ranges.rewrite(curve, some.start, near, np.concatenate([near[:1], new, near[-1:]]))
        found = keys.read(curve)
        for field in keys.SHAPE_FIELDS:
            parts = old[old["co"][:, 0] < 20], new, old[old["co"][:, 0] > 40]
            expected = np.concatenate([part[field] for part in parts])
            # Blender realigns the handles, which can change their last bit.
            np.testing.assert_allclose(found[field], expected, rtol=1e-6, atol=1e-6)
