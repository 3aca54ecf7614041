"""The drawing code without a window, which is all that the `bpy` module allows.

The layouts, the theme and the regions are Blender's own. What would go to the GPU is collected.
"""

import os
from types import SimpleNamespace
from unittest.mock import Mock

import bpy
import numpy as np
import pytest
import rigs
from extracting import extract, poses_of
from fetch import MODULES

from keypose.ui import ghosts, icons, overlays, panels, theme, timeline


@pytest.fixture
def rig():
    obj = rigs.armature(rigs.chain())
    rigs.animate(obj)
    extract(tolerance=5)
    bpy.context.scene.frame_set(int(poses_of(obj)[1]))
    bpy.ops.keypose.pin_frame()
    settings = bpy.context.scene.keypose
    settings.show_key_poses = settings.show_error = settings.use_range = True
    settings.show_ghosts = settings.show_source = True
    return obj


@pytest.fixture
def batches(monkeypatch):
    found = []
    for module in (ghosts, timeline):
        monkeypatch.setattr(module, "gpu", Mock(**{"state.viewport_get.return_value": [0] * 4}))
        monkeypatch.setattr(module, "batch_for_shader", lambda *a: found.append(a[2]) or Mock())
    monkeypatch.setattr(timeline.blf, "draw", Mock())
    return found


def within(editor):
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == editor)
    region = next(region for region in area.regions if region.type == "WINDOW")
    return bpy.context.temp_override(window=window, area=area, region=region)


def test_the_theme_tells_before_from_after():
    colors = theme.colors()
    assert {len(color) for color in colors} == {3}
    assert (np.argmax(colors.before), np.argmax(colors.after)) == (0, 1)


def test_the_viewport_gets_onion_skins_and_the_source(rig, batches):
    with within("VIEW_3D"):
        overlays.draw_ghosts()
    *skins, source = batches
    colors = theme.colors()
    tints = np.unique(np.concatenate([skin["color"][:, :3] for skin in skins]), axis=0)
    np.testing.assert_allclose(tints, [colors.after, colors.before])
    assert len(source["pos"]) == 2 * len(rig.pose.bones)


def test_onion_skins_of_main_poses_are_bolder(rig, monkeypatch):
    report, widths = extract(tolerance=0.3), {}
    monkeypatch.setattr(
        ghosts, "_lines", lambda found, _, width: widths.update({width: len(found)})
    )
    main = {pose.frame for pose in report.main_poses}
    near = report.keyed_frames[1:5]
    bpy.context.scene.frame_set(1)
    bpy.context.scene.keypose.ghost_count = 4
    with within("VIEW_3D"):
        overlays.draw_ghosts()
    assert widths[ghosts.MAIN_WIDTH] == len(main.intersection(near))
    assert widths[ghosts.BREAKDOWN_WIDTH] == len(set(near) - main) > 0


def test_the_timeline_gets_a_mark_on_each_keyed_frame_and_a_line_on_main_poses(rig, batches):
    report = extract(tolerance=1)
    main = [pose.frame for pose in report.main_poses]
    assert len(main) < len(report.keyed_frames)
    with within("DOPESHEET_EDITOR"):
        overlays.draw_timeline()
        view = bpy.context.region.view2d
    lefts = [batch["pos"][::6, 0] for batch in batches]
    for frames in (report.keyed_frames, main):
        wanted = [view.view_to_region(frame, 0, clip=False)[0] for frame in frames]
        assert any(len(left) == len(wanted) and np.allclose(left, wanted, atol=1) for left in lefts)


def test_the_error_strip_rises_with_the_error(rig, batches):
    report = extract(tolerance=5)
    with within("DOPESHEET_EDITOR"):
        canvas = timeline.Canvas(bpy.context)
    canvas.scale, canvas.top = 1, 200  # without a window, the interface has no scale
    canvas.error_strip(report)
    _, bars, _ = batches
    height = np.ptp(bars["pos"][:, 1])
    assert height == pytest.approx(timeline.STRIP * max(report.errors) / 5, rel=1e-3)


class Unfolded:
    """A menu's layout, which cannot hold sub-panels, with their contents in their place."""

    def __init__(self, layout):
        vars(self)["layout"] = layout

    def __getattr__(self, name):
        return getattr(self.layout, name)

    def __setattr__(self, name, value):
        setattr(self.layout, name, value)

    def panel(self, *_args, **_options):
        return self.layout.row(), Unfolded(self.layout.column())


# A menu that is never shown is never freed, which the program would report when it quits.
@pytest.mark.skipif(
    os.environ.get("KEYPOSE_BLENDER") not in MODULES, reason="tests/window draws the panel"
)
def test_the_panel_draws_every_section_and_the_chart(rig, monkeypatch, capfd):
    bpy.ops.keypose.analyse()
    paint = Mock(wraps=icons.paint)
    monkeypatch.setattr(icons, "paint", paint)
    with within("VIEW_3D"):
        layout = bpy.context.window_manager.popmenu_begin__internal("").layout
        panels.Sidebar.draw(SimpleNamespace(layout=Unfolded(layout)), bpy.context)
        drawn = str(layout.introspect())
    for text in (*panels.SECTIONS, f"{len(poses_of(rig))} keyed frames", "keypose.use_knee"):
        assert text in drawn
    pixels = paint.call_args.args[1][..., :3]
    assert np.isclose(pixels, theme.colors().key_pose, atol=1e-3).all(-1).any()
    # Blender only prints a wrong name of a property or an operator.
    printed = "".join(capfd.readouterr())
    assert "not found" not in printed
    assert "unknown operator" not in printed


@pytest.mark.parametrize("has_actions", [False, True])
def test_a_rig_that_plays_nothing_is_offered_all_actions(has_actions):
    obj, layout = rigs.armature(rigs.chain()), Mock()
    if has_actions:
        rigs.animate(obj).animation_data.action = None
    for draw in panels._sections(obj).values():
        draw(layout, obj, None)
    offered = [call.args[0] for call in layout.column().operator.call_args_list]
    assert offered == ["keypose.export_gltf", "keypose.export_fbx"] * has_actions
