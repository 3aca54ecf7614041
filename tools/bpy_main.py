"""Give the `bpy` module the part of Blender's command line that runs scripts."""

import argparse
import os
import runpy
import sys
import traceback
from pathlib import Path

import bpy


def main() -> int:
    parser = argparse.ArgumentParser(prog="blender", description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("-b", "--background", action="store_true", required=True)
    parser.add_argument("--factory-startup", action="store_true")
    parser.add_argument("-P", "--python")
    parser.add_argument("--python-expr")
    parser.add_argument("--python-exit-code", type=int, default=0)
    options = parser.parse_args(sys.argv[1 : [*sys.argv, "--"].index("--")])
    bpy.app.binary_path = str(Path(__file__).with_name("blender"))
    try:
        if options.file:
            bpy.ops.wm.open_mainfile(filepath=options.file)
        if options.python:
            runpy.run_path(options.python, run_name="__main__")
        if options.python_expr:
            exec(options.python_expr, {"__name__": "__main__"})
    except Exception:
        traceback.print_exc()
        return int(options.python_exit_code)
    return 0


if __name__ == "__main__":
    try:
        code = main()
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
    # The module hangs or crashes in Python's own shutdown while Blender classes are still alive.
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)
