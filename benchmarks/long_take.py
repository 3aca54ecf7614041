"""For speed.py, in a fresh Blender: the time and memory of a click on a generated take."""

from harness import timed  # isort: skip

import json
import sys
from pathlib import Path

import bpy
import takes


def megabytes(field):
    """From Linux itself, as getrusage would count the parent's peak too."""
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


frames, bones, method, answer = sys.argv[1:]
takes.warm_up()
obj = takes.generated(int(frames), int(bones))  # bone by bone, which leaves no peak of its own
bpy.context.view_layer.update()  # like any loaded scene, it then holds Blender's evaluated copy
loaded = megabytes("VmRSS")
seconds = timed(takes.extract, method=method)
figures = seconds, megabytes("VmHWM") - loaded, len(takes.report(obj).key_frames)
Path(answer).write_text(json.dumps(figures), encoding="utf-8")
