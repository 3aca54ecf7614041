"""`denoise` as Blender plays it: on every output and subject, and from the panel."""

import bpy
import numpy as np
import pytest
import things
from extracting import contents, curve_of, extract, refuses
from playback import Recording, curves_of, keys_of
from rigs import add_noise, animate, armature, chain
from sample_motion import write_sample, write_take

from keypose.scene import files, results
from keypose.scene.actions import playing


def spoil(curve, rows, change):
    points = keys_of(curve)
    points[rows, 1] += change
    curve.keyframe_points.foreach_set("co", points.ravel())


def rough(constrained=False):
    """A rig with jitter and two spikes, and a recording of it without them."""
    obj = animate(armature(chain(), mode="XYZ"))
    if constrained:
        copy = obj.pose.bones["Tip"].constraints.new("COPY_ROTATION")
        copy.target, copy.subtarget = obj, "Upper"
    truth = Recording(obj)
    add_noise(obj, 0.01)
    spoil(curve_of(obj.pose.bones["Upper"], "rotation_euler"), 19, 1)
    spoil(curve_of(obj.pose.bones["Lower"], "rotation_euler"), 39, 1)
    return obj, truth


def codes(report):
    return [note.code for note in report.notes]


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("output", ["REDUCE", "MARK", "LAYERS"])
def test_every_output_plays_the_cleaned_motion(output, constrained):
    obj, truth = rough(constrained)
    raw, source = Recording(obj), curves_of(obj)
    before = contents(source)
    report = extract(denoise=True, output=output)
    assert truth.errors().worst < 3
    assert [(each.name, each.start) for each in report.repairs] == [("Upper", 20), ("Lower", 40)]
    assert report.from_raw.worst == pytest.approx(raw.errors().worst, abs=1)
    assert report.from_raw.frame == 20
    assert contents(source) == before


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_pecks_play_on_and_a_spike_among_them_does_not(fps):
    bpy.context.scene.render.fps = fps
    obj = animate(armature(chain(), mode="XYZ"), range(1, 121), swing=0.1)
    pecks = curve_of(obj.pose.bones["Lower"], "rotation_euler")
    for row in (15, 34, 71, 98):
        spoil(pecks, [row, row + 1], [0.4, 0.3])
    truth = Recording(obj)
    spoil(curve_of(obj.pose.bones["Lower"], "rotation_euler", 2), 52, 0.4)
    [spike] = extract(denoise=True).repairs
    assert (spike.name, spike.start, spike.end) == ("Lower", 53, 53)
    assert truth.errors().worst < 1.5


def test_an_export_carries_the_cleaned_motion(tmp_path):
    rough()
    extract(denoise=True)
    bpy.ops.keypose.export_gltf(filepath=str(tmp_path / "clean.glb"))
    files.load(tmp_path / "clean.glb")
    turns = [c for c in curves_of(files.armatures()[0]) if c.data_path.endswith("quaternion")]
    played = [[curve.evaluate(frame) for frame in range(1, 60)] for curve in turns]
    assert np.abs(np.diff(played, 2)).max() < 0.1


def test_the_click_offers_the_fix_and_one_button_visits_the_repairs():
    obj, _ = rough()
    raw = Recording(obj)
    report = extract()
    assert "NOISY" in codes(report)
    assert raw.errors().worst <= 1
    assert report.from_raw is None
    bpy.ops.keypose.remove_noise()
    assert bpy.context.scene.keypose.denoise
    assert codes(results.report_of(playing.current(obj))) == ["DENOISED"]
    visited = []
    for _ in range(3):
        bpy.ops.keypose.jump_to_repair()
        visited.append((obj.data.bones.active.name, bpy.context.scene.frame_current))
    assert visited == [("Upper", 20), ("Lower", 40), ("Upper", 20)]


def test_a_clean_capture_gets_no_offer():
    animate(armature(chain()))
    assert "NOISY" not in codes(extract())


@pytest.mark.parametrize("output", ["REDUCE", "MARK", "LAYERS"])
@pytest.mark.parametrize("rows", [[0], [30, 31, 32], [59]])
def test_missing_samples_are_filled(output, rows):
    obj = animate(armature(chain()))
    truth = Recording(obj)
    spoil(curve_of(obj.pose.bones["Upper"], "rotation_quaternion", 1), rows, np.nan)
    refuses(rf"Upper.*\b{rows[0] + 1}\b.*denoise")
    [gap] = extract(denoise=True, output=output).repairs
    assert (gap.kind, gap.name, gap.start, gap.end) == ("GAP", "Upper", rows[0] + 1, rows[-1] + 1)
    assert truth.errors().worst < 1.5


def test_a_bvh_with_a_lost_frame(tmp_path):
    path = tmp_path / "lost.bvh"
    write_sample(path)
    lines = path.read_text().splitlines()
    lines[-20] = " ".join("NaN" for _ in lines[-20].split())
    path.write_text("\n".join(lines))
    files.load(path)
    obj = bpy.context.view_layer.objects.active = files.armatures()[0]
    refuses("denoise")
    report = extract(denoise=True)
    assert {each.start for each in report.repairs if each.kind == "GAP"} == {report.samples - 19}
    assert all(np.isfinite(keys_of(curve)).all() for curve in curves_of(obj))


@pytest.mark.parametrize("change", [0.6, np.nan])
@pytest.mark.parametrize("make", [things.camera, things.face, things.empty])
def test_other_subjects(make, change):
    obj = make()
    things.select(obj)
    for number in range(len(curves_of(block := getattr(obj.data, "shape_keys", None) or obj))):
        spoil(curves_of(block)[number], 25, change)
    bpy.ops.keypose.extract(denoise=True)
    report = results.report_of(playing.current(block))
    assert len({each.start for each in report.repairs}) == 1
    frame = report.repairs[0].start
    for curve in curves_of(block):
        assert abs(np.diff([curve.evaluate(frame + step) for step in (-1, 0, 1)], 2)) < 0.1


def test_no_step_is_lost_where_cleaned_toes_dip_below_the_floor(tmp_path):
    write_take(path := tmp_path / "take.bvh")
    bpy.ops.keypose.open_motion(filepath=str(path))
    report = extract(denoise=True, frame_start=1370, frame_end=1780)
    for foot in ("LeftFoot", "RightFoot"):
        starts = [contact.start for contact in report.contacts if contact.name == foot][1:]
        assert np.diff(starts) == pytest.approx([66] * (len(starts) - 1), abs=4)
        assert len(starts) >= 5
