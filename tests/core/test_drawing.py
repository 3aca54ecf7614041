"""Strokes as pixels."""

import numpy as np
import pytest

from keypose.formats import drawing
from keypose.formats.drawing import Stroke, rasterise


@pytest.mark.parametrize("batch", [1, 700, 10**9])
def test_strokes_drawn_at_once_look_as_if_drawn_in_turn(batch, monkeypatch):
    monkeypatch.setattr(drawing, "BATCH_PIXELS", batch)
    random = np.random.default_rng(0)
    strokes = [
        Stroke(*random.uniform(-20, 60, 4), random.uniform(0.5, 6), random.integers(0, 256, 3))
        for _ in range(60)
    ]
    strokes += [Stroke(9, 9, 9, 9, 5, (255, 0, 0)), Stroke(-30, -30, -20, -20, 2, (0, 0, 0))]
    expected = np.full((30, 40, 3), 255.0)
    y, x = np.mgrid[:30, :40] + 0.5
    for x0, y0, x1, y1, width, colour in strokes:
        offsets, line = x - x0 + 1j * (y - y0), complex(x1 - x0, y1 - y0)
        nearest = (offsets / line).real.clip(0, 1) * line if line else 0
        cover = (width / 2 + 0.5 - abs(offsets - nearest)).clip(0, 1)[..., None]
        expected = np.floor(expected + cover * (colour - expected) + 0.5)
    assert np.array_equal(rasterise(strokes, 40, 30), expected)


def test_no_strokes_leave_the_paper():
    assert (rasterise([], 3, 2, (1, 2, 3)) == np.full((2, 3, 3), (1, 2, 3))).all()
