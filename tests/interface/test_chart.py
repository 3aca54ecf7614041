"""The chart of error against count: its figures, and its picture."""

from dataclasses import replace

import numpy as np
import rigs

from keypose.core.options import Options
from keypose.core.stages.choose import choose
from keypose.core.stages.count import Chart, chart
from keypose.core.steps import finish
from keypose.scene import extraction
from keypose.ui import theme
from keypose.ui.chart import MARGIN, SIZE, picture


def test_the_error_falls_with_the_count_and_zero_takes_the_knee():
    obj, options = rigs.animate(rigs.armature(rigs.chain())), Options(target="COUNT")
    analysis = finish(extraction.analyse(obj, options))
    found = finish(chart(analysis))
    assert (np.diff(found.counts) > 0).all()
    assert (np.diff(found.errors) <= 0).all()
    assert found.counts[0] < found.knee < found.counts[-1]
    chord = np.interp(found.knee, found.counts[[0, -1]], found.errors[[0, -1]])
    assert np.interp(found.knee, found.counts, found.errors) < chord
    assert len(finish(choose(analysis, options)).frames) == found.knee
    assert len(finish(choose(analysis, replace(options, count=4))).frames) == 4


def test_the_picture_has_the_curve_the_knee_and_the_count_in_their_places():
    colors = theme.colors()._replace(
        paper=(0, 0, 0), ink=(1, 1, 1), pin=(0, 0, 1), key_pose=(1, 0, 0)
    )
    pixels = picture(Chart(np.array([2, 10, 100]), np.array([8, 2, 0]), 10), 55, colors)

    def at(count, error):
        x, y = (int(MARGIN + (SIZE - 2 * MARGIN) * share) for share in (count / 100, error / 8))
        return tuple(pixels[y, x, :3])

    assert (at(10, 2), at(55, 1)) == (colors.pin, colors.key_pose)
    assert at(6, 5) == at(82, 0.4) == colors.ink
    assert at(60, 5) == colors.paper
