"""The demo's work, inside Blender: a capture becomes a game clip on the mannequin."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout, suppress
from importlib.util import module_from_spec, spec_from_file_location
from io import StringIO
from pathlib import Path
from typing import Any

import bpy
import numpy as np

TOOLS = Path(__file__).resolve().parent
FPS = 30
CLEAN_UP: dict[str, Any] = {"denoise": True, "lock_feet": True}
LOOP: dict[str, Any] = {"loop": True, "root_motion": "EXTRACT", "from_origin": True}

# Load the checkout as enabling the extension would.
sys.path.append(str(TOOLS))
spec = spec_from_file_location("keypose", TOOLS.parent / "__init__.py")
assert spec is not None
assert spec.loader is not None
keypose = sys.modules["keypose"] = module_from_spec(spec)
spec.loader.exec_module(keypose)
keypose.register()

from mannequin import new_mannequin  # noqa: E402

from keypose.core.errors import KeyposeError  # noqa: E402


def land(capture: Path, character_file: Path) -> tuple[Any, str]:
    """Put key poses on the mannequin, or else on the capture. Returns the report, and where."""
    rig = new_mannequin()
    bpy.ops.export_scene.gltf(filepath=str(character_file))
    landed = keypose.retarget_files([capture], rig, **CLEAN_UP)
    if landed.reports:
        return [*landed.reports.values()][-1], "the mannequin"
    bpy.data.batch_remove(list(bpy.data.objects))
    bpy.ops.keypose.open_motion(filepath=str(capture))
    _path, cause = landed.failures[0]
    return keypose.extract(bpy.context.object, **CLEAN_UP), f"its own skeleton. {cause}"


def make_loop(rig: bpy.types.Object) -> Any:
    """The loop's report. A clip in which nothing repeats stays whole, and gives None."""
    with suppress(KeyposeError):
        report = keypose.extract(rig, **CLEAN_UP, **LOOP)
        if not report.course.is_lone:
            return report
        keypose.extract(rig, **CLEAN_UP)
    return None


def describe(report: Any) -> str:
    return (
        f"{report.samples} frames became {len(report.main_poses)} main poses and "
        f"{len(report.keyed_frames)} keyed frames, within {report.worst_error:.2f} % of rig size"
    )


def arrange(rig: bpy.types.Object, options: dict[str, Any]) -> None:
    """Leave the scene ready to play, and the panel with the settings that made the result."""
    scene = bpy.context.scene
    scene.frame_start, scene.frame_end = map(round, rig.animation_data.action.frame_range)
    scene.frame_set(scene.frame_start)
    for name, value in options.items():
        setattr(scene.keypose, name, value)
    joints = np.array([rig.matrix_world @ bone.head for bone in rig.pose.bones])
    for area in bpy.context.screen.areas:
        if area.type == "VIEW_3D":
            view = area.spaces[0].region_3d
            view.view_location, view.view_distance = joints.mean(0), 4 * np.ptp(joints, 0).max()


def run(capture: Path, out: Path) -> dict[str, object]:
    """Do the job, and return what to say about it."""
    bpy.data.batch_remove(list(bpy.data.objects))
    bpy.context.scene.render.fps = FPS
    character_file = out / "mannequin.glb"
    whole, owner = land(capture, character_file)
    rig = bpy.context.object
    lines: dict[str, object] = {"Capture": f"{capture.name}, on {owner}", "Keys": describe(whole)}
    if loop := make_loop(rig):
        lines["Loop"] = describe(loop)
        lines["Root"] = f"travels {loop.course.stride:.2f} units in each cycle"
    else:
        lines["Loop"] = "none, as nothing repeats"

    arrange(rig, CLEAN_UP | LOOP if loop else CLEAN_UP)
    blend, game_file, picture = (out / f"{capture.stem}.{end}" for end in ("blend", "glb", "png"))
    bpy.ops.keypose.export_gltf(filepath=str(game_file))
    bpy.ops.keypose.save_storyboard(filepath=str(picture))
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    return lines | {"Scene": blend, "Game file": game_file, "Picture": picture}


def main() -> None:
    capture, out = map(Path, sys.argv[-2:])
    try:
        with redirect_stdout(StringIO()):  # importers and exporters log every step
            lines = run(capture, out)
    except (KeyposeError, RuntimeError) as error:
        sys.exit(str(error).strip())
    for label, text in lines.items():
        print(f"{label + ':':11}{text}")


main()
