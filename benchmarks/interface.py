"""Time enabling the add-on, the panel's clicks, a step of the live slider, and the overlays.

    xvfb-run -a python3 tools/blender.py --factory-startup --python benchmarks/interface.py

Leave out `xvfb-run -a` on a desktop. After `--`, two numbers replace the clips' lengths.
A click works in slices, and its worst slice is the longest that Esc can be late.
"""

import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import bpy

CHECKOUT = Path(__file__).resolve().parents[1]
LENGTHS = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else (3_000, 30_000)
SLIDER_FRAMES, OVERLAY_FRAMES = map(int, LENGTHS)
RIGIFY_SECONDS = 5

figures: list[str] = []


def timed(function: Callable[..., Any], *args: Any) -> float:
    start = perf_counter()
    function(*args)
    return perf_counter() - start


def show(name: str, seconds: list[float]) -> None:
    typical, worst = median(seconds) * 1e3, max(seconds) * 1e3
    figures.append(f"{name:48} median {typical:7.2f} ms, worst {worst:7.2f} ms")


def enable() -> None:
    spec = importlib.util.spec_from_file_location("keypose", CHECKOUT / "__init__.py")
    keypose = sys.modules["keypose"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(keypose)
    keypose.register()


def new_clip(length: int) -> bpy.types.Object:
    import rigs

    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    obj = rigs.armature(rigs.humanoid())
    rigs.animate(obj, range(1, length + 1), pace=30)
    return obj


def click(name: str, **options: Any) -> None:
    """Extract as the button does, but without the redraws, which are slow on a virtual screen."""
    from keypose.state import status

    slices = [timed(partial(bpy.ops.keypose.extract, "INVOKE_DEFAULT", **options))]
    while status.now.running:
        slices.append(timed(status.now.running[0]._tick, bpy.context))
    figures.append(f"{'Click, ' + name:48} {sum(slices):7.2f} s")
    show("    slices before the last", slices[:-1])
    show("    the last slice", slices[-1:])


def clicks() -> None:
    import rigs

    for name, options in ("Extract", {}), ("Layers", {"output": "LAYERS"}):
        new_clip(SLIDER_FRAMES)
        click(f"{name}, {SLIDER_FRAMES:,} frames", **options)
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])
    rigs.rigify_walk(RIGIFY_SECONDS)
    click(f"Lock Feet on Rigify, {RIGIFY_SECONDS} s", lock_feet=True)


def slider() -> None:
    from keypose.core.options import Options
    from keypose.core.stages.choose import choose
    from keypose.core.steps import finish
    from keypose.scene.extraction import analyse

    obj = new_clip(SLIDER_FRAMES)
    counts = [max(SLIDER_FRAMES * share // 200, 2) for share in range(1, 21)]
    for name, options, field, values in (
        ("tolerance", Options(), "tolerance", [step / 4 for step in range(1, 21)]),
        ("count", Options(target="COUNT"), "count", counts),
        ("Summary's count", Options(method="SUMMARY"), "count", counts),
    ):
        analysis = finish(analyse(obj, options))
        moved = (replace(options, **{field: value}) for value in values)
        steps = [timed(finish, choose(analysis, each, draft=True)) for each in moved]
        show(f"Slider step, {name}, {SLIDER_FRAMES:,} frames", steps)


def overlays() -> None:
    from keypose.ui import ghosts, timeline

    new_clip(OVERLAY_FRAMES)
    click(f"Extract, {OVERLAY_FRAMES:,} frames", tolerance=2)
    scene = bpy.context.scene
    scene.keypose.show_ghosts = scene.keypose.show_source = True
    scene.frame_end = OVERLAY_FRAMES
    area = next(area for area in bpy.context.screen.areas if area.type == "DOPESHEET_EDITOR")
    region = next(region for region in area.regions if region.type == "WINDOW")
    with bpy.context.temp_override(area=area, region=region):
        bpy.ops.anim.scene_range_frame()
    first, last = (region.view2d.region_to_view(x, 0)[0] for x in (0, region.width))

    # The handlers look `draw` up at every redraw, so they can be timed where they really run.
    seconds: dict[Any, list[float]] = {timeline: [], ghosts: []}
    for module, found in seconds.items():
        module.draw = lambda context, draw=module.draw, to=found: to.append(timed(draw, context))
    for frame in range(30):
        scene.frame_set(OVERLAY_FRAMES // 2 + frame)
        bpy.ops.wm.redraw_timer(type="DRAW_WIN_SWAP", iterations=1)
    for module, name in (
        (timeline, f"Timeline overlay, {last - first:,.0f} frames in view"),
        (ghosts, f"Both ghosts in playback, {OVERLAY_FRAMES:,} frames"),
    ):
        show(name, seconds[module][1:])
        show("    first redraw after an edit", seconds[module][:1])


def main() -> None:
    failed = False
    try:
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            show("Importing and enabling", [timed(enable)])
            slider()
            clicks()
            overlays()
    except Exception:
        traceback.print_exc()
        failed = True
    print(*figures, sep="\n", flush=True)
    os._exit(failed)  # a timer cannot give Blender an exit code


sys.path[:0] = [str(CHECKOUT / "tests"), str(CHECKOUT / "tools")]
bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.smooth_view = 0
bpy.app.timers.register(main, first_interval=1)
