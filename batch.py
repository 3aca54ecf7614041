"""Batch runs from a checkout: blender -b --python batch.py -- INPUT... --out DIR"""

import importlib
import importlib.util
import runpy
import sys
import traceback
from pathlib import Path

PACKAGE = "keypose_checkout"  # an installed Keypose may be loaded too


def main() -> int:
    script = Path(__file__).resolve()
    profiles = script.with_name("tools") / "profiles.py"
    if profiles.exists():
        sys.path.append(str(runpy.run_path(str(profiles))["site_folder"]()))
    spec = importlib.util.spec_from_file_location(PACKAGE, script.with_name("__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    package = sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    arguments = sys.argv[[*sys.argv, "--"].index("--") + 1 :]
    launch = ["-b", "--factory-startup", "--python", str(script), "--"]
    cli = importlib.import_module(".cli.main", PACKAGE)
    return int(cli.main(arguments, "blender -b --python batch.py --", launch))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:  # Blender would exit with 0
        traceback.print_exc()
        sys.exit(1)
