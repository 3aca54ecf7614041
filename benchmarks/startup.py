"""For speed.py, in a fresh Blender: time enabling the add-on and two clicks on the open file."""

import importlib.util
import json
import sys
import time
from pathlib import Path

import bpy

times = [time.perf_counter()]
spec = importlib.util.spec_from_file_location("keypose", Path(__file__).parents[1] / "__init__.py")
keypose = sys.modules["keypose"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(keypose)
keypose.register()
times.append(time.perf_counter())
for _ in range(2):
    bpy.ops.keypose.extract()
    times.append(time.perf_counter())
Path(sys.argv[-1]).write_text(json.dumps(times), encoding="utf-8")
