"""Runs in the Blender that has a window: loads the checkout, and answers `remote.Window`."""

import importlib.util
import json
import sys
import traceback
from pathlib import Path

import bpy

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDER = Path(sys.argv[-1])

sys.path[:0] = [str(CHECKOUT / "tests"), str(CHECKOUT / "tools")]
spec = importlib.util.spec_from_file_location("keypose", CHECKOUT / "__init__.py")
keypose = sys.modules["keypose"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(keypose)
keypose.register()
bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.show_tooltips = False
bpy.context.preferences.view.smooth_view = 0
bpy.context.preferences.system.viewport_aa = "OFF"


def area(kind):
    return next(area for area in bpy.context.screen.areas if area.type == kind)


def region(kind, part="WINDOW"):
    return next(region for region in area(kind).regions if region.type == part)


def within(kind):
    return bpy.context.temp_override(area=area(kind), region=region(kind))


def settings():
    return bpy.context.scene.keypose


def action():
    return bpy.context.object.animation_data.action


def x_of(frame):
    """Where the dope sheet shows a frame, in the window."""
    main = region("DOPESHEET_EDITOR")
    return main.x + main.view2d.view_to_region(frame, 0, clip=False)[0]


def later(function):
    """Loading a file frees the window that a request runs in."""
    bpy.app.timers.register(lambda: function() and None)


def key_frames():
    import playback

    return playback.keyed_frames(playback.curves_of(bpy.context.object)).tolist()


def reported_frames(kind="keyed_frames"):
    clip = keypose.scene.actions.playing.current(bpy.context.object)
    return getattr(keypose.scene.results.report_of(clip), kind)


def answer():
    request = FOLDER / "request.py"
    if request.exists():
        code = request.read_text(encoding="utf-8")
        request.unlink()
        names = globals() | {"reply": None}
        try:
            with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
                exec(code, names)
            reply = json.dumps({"value": names["reply"]})
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        (FOLDER / "reply.part").write_text(reply)
        (FOLDER / "reply.part").rename(FOLDER / "reply.json")
    return 0.02


bpy.app.timers.register(answer, persistent=True)
