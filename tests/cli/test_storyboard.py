"""Strips of key poses, checked in their pixels."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
import rigs
from scipy import ndimage

from keypose.core.errors import KeyposeError
from keypose.formats import drawing, storyboard
from keypose.scene.actions import playing
from keypose.scene.pictures import png
from keypose.scene.pictures import storyboard as scene_storyboard


def pixels(path):
    """From the top down, as Blender's own PNG reader sees them."""
    image = bpy.data.images.load(str(path))
    return np.reshape(image.pixels[:], (image.size[1], image.size[0], 4))[::-1, :, :3] * 255


def figures(path):
    """The boxes of the figures, from left to right."""
    colours = pixels(path)[:, :, None] - np.array(storyboard.COLOURS)
    ink = ndimage.binary_dilation((abs(colours).max(-1) < 20).any(-1), iterations=3)
    return sorted(ndimage.find_objects(ndimage.label(ink)[0]), key=lambda box: box[1].start)


def turned(bones, angles, lifts=0):
    """A figure that stands still but for turning about Z and rising."""
    ends = np.array([ends for _, *ends in bones.values()], float)
    plan = (ends[..., 0] + 1j * ends[..., 1]) * np.exp(1j * np.reshape(angles, (-1, 1, 1)))
    heights = ends[..., 2] + np.reshape(lifts, (-1, 1, 1)) + 0 * plan.real
    poses = np.stack([plan.real, plan.imag, heights], -1)
    return storyboard.Figure(np.arange(len(poses)) - 1.5, poses[:, :, 0], poses[:, :, 1])


def boxes(figure, tmp_path):
    (tmp_path / "strip.png").write_bytes(png.png([storyboard.draw(figure)]))
    return figures(tmp_path / "strip.png")


def test_a_figure_for_each_key_pose(tmp_path):
    obj = rigs.animate(rigs.armature(rigs.humanoid()), swing=0.1)
    bpy.ops.keypose.extract(target="COUNT", count=5)
    bpy.context.scene.frame_set(17)
    before = playing.current(obj)
    scene_storyboard.save(obj, tmp_path / "strip.png")
    assert len(figures(tmp_path / "strip.png")) == 5
    for colour in storyboard.COLOURS:
        assert (abs(pixels(tmp_path / "strip.png") - colour).max(-1) < 1).sum() > 500
    assert (playing.current(obj), bpy.context.scene.frame_current) == (before, 17)


def test_an_animal_is_seen_from_its_side_however_it_turns(tmp_path):
    found = boxes(turned(rigs.quadruped(), [0, 1, 2, 4]), tmp_path)
    widths = [columns.stop - columns.start for _, columns in found]
    assert len(widths) == 4
    assert 0.9 * storyboard.SIZE < min(widths) > max(widths) - 3


def test_a_jump_shows_but_a_climb_stays_in_the_picture(tmp_path):
    ground, jump, climb = boxes(turned(rigs.chain(), [0, 0, 0], [0, 20, 50]), tmp_path)
    assert ground[0].stop > jump[0].stop + 20 > climb[0].stop + 40
    assert climb[0].stop - climb[0].start > 0.9 * storyboard.SIZE


def test_hundreds_of_poses_keep_both_ends_and_what_stands_out():
    angles = np.zeros(300)
    angles[141] = 1.5
    labels = storyboard.draw(turned(rigs.humanoid(), angles)).labels
    assert len(labels) == storyboard.MOST_POSES
    assert {"-1.5", "139.5", "297.5"} <= {label.number for label in labels}


@pytest.mark.parametrize(("count", "shown"), [(40, 16), (66, 22), (120, 24)])
def test_main_poses_come_before_breakdowns_and_steps_before_both(count, shown):
    ranks = np.full(count, storyboard.BREAKDOWN)
    ranks[::3], ranks[::6] = storyboard.MAIN, storyboard.STEP
    figure = replace(turned(rigs.humanoid(), np.arange(count)), ranks=ranks)
    picture = storyboard.draw(figure)
    rows = [round(float(label.number) + 1.5) for label in picture.labels]
    assert len(rows) == shown
    assert set(range(0, count, 3 if count < 100 else 6)) <= set(rows)
    pale = sum(stroke.colour in storyboard.BREAKDOWN_COLOURS for stroke in picture.strokes)
    assert pale == len(rigs.humanoid()) * max(shown - len(ranks[::3]), 0)


def test_a_big_head_with_an_end_bone_has_no_spike():
    bones = {
        "Spine": (None, (0, 0, 0), (0, 0, 2)),
        "Head": ("Spine", (0, 0, 2), (0, 0, 3)),
        "Head_end": ("Head", (0, 0, 3), (0, 0, 4)),
    }
    obj = rigs.animate(rigs.armature(bones), swing=0.01)
    bpy.ops.keypose.extract(target="COUNT", count=2)
    _floor, *strokes = scene_storyboard.draw(obj, playing.current(obj)).strokes
    head = max(strokes, key=lambda stroke: stroke.width)
    lines = [stroke for stroke in strokes if stroke[:2] != stroke[2:4]]
    assert min(min(line.y0, line.y1) for line in lines) > head.y0 - head.width / 2


def test_one_pose_of_one_bone(tmp_path):
    assert len(boxes(turned(rigs.chain(["Only"]), [0]), tmp_path)) == 1


def test_failures_name_their_cause(tmp_path):
    obj = rigs.armature(rigs.chain())
    with pytest.raises(KeyposeError, match="no action"):
        scene_storyboard.save(obj, tmp_path / "strip.png")
    with pytest.raises(KeyposeError, match="Cannot write"):
        scene_storyboard.save(rigs.animate(obj), tmp_path / "missing/strip.png")


def test_labels_are_lettered_in_place_and_leave_nothing_in_the_file(tmp_path):
    before = set(bpy.data.user_map())
    label = drawing.Label("-1234.5", 100, 40)
    (tmp_path / "label.png").write_bytes(png.png([drawing.Drawing(200, 60, [], [label])]))
    assert set(bpy.data.user_map()) == before
    rows, columns = np.nonzero(pixels(tmp_path / "label.png").max(-1) < 200)
    assert (rows.min(), rows.max()) == pytest.approx((27, 39), abs=2)
    assert (columns.min() + columns.max()) / 2 == pytest.approx(100, abs=3)
    assert 45 < np.ptp(columns) < 75


def test_many_strips_are_drawn_smaller(monkeypatch, tmp_path):
    monkeypatch.setattr(png, "MOST_PIXELS", 40_000)
    strip = drawing.Drawing(400, 100, [drawing.Stroke(390, 90, 390, 90, 16, (0, 0, 0))], [])
    (tmp_path / "many.png").write_bytes(png.png([strip] * 4))
    image = bpy.data.images.load(str(tmp_path / "many.png"))
    assert image.size[:] == (200, 200)
    assert image.pixels[4 * (5 * 200 + 195)] == 0
