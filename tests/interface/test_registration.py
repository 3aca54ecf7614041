"""Enabling is light, and disabling leaves nothing behind."""

import subprocess

import bpy

import keypose

WITHOUT_SCIPY = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("other_name", {init!r})
package = sys.modules["other_name"] = importlib.util.module_from_spec(spec)
before = set(sys.modules)
spec.loader.exec_module(package)
package.register()
print("Loaded:", sorted({{"numpy", "scipy"}} & set(sys.modules) - before))

import bpy
sys.modules["scipy"] = None
bpy.ops.object.armature_add()
bpy.context.object.keyframe_insert("location")
bpy.ops.keypose.extract()
"""


def traces():
    handlers = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
    functions = [function for found in handlers if isinstance(found, list) for function in found]
    for menu in keypose.ui.MENUS:
        functions += getattr(bpy.types, menu)._dyn_ui_initialize()
    return [
        *(function for function in functions if function.__module__.startswith("keypose")),
        *(name for name in dir(bpy.types) if name.startswith("KEYPOSE")),
        *(prop for prop in bpy.types.Scene.bl_rna.properties if prop.identifier == "keypose"),
        *keypose.ui.overlays._handles,
    ]


def test_disabling_leaves_nothing_behind():
    assert traces()
    keypose.unregister()
    try:
        assert traces() == []
    finally:
        keypose.register()


def test_enabling_loads_no_numpy_and_missing_scipy_names_the_set_up():
    code = WITHOUT_SCIPY.format(init=keypose.__file__)
    command = [bpy.app.binary_path, "-b", "--factory-startup", "--python-expr", code]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Loaded: []" in done.stdout
    assert "python3 tools/demo.py" in done.stderr
