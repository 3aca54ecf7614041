"""What Keypose needs that Blender does not bring."""

from importlib.util import find_spec

import bpy

from ..core.errors import KeyposeError


def require_scipy() -> None:
    if not find_spec("scipy"):
        raise KeyposeError(
            "Keypose needs scipy. Install the extension's zip, or in a checkout run once: "
            'python3 tools/demo.py --blender "{}"',
            bpy.app.binary_path,
        )
