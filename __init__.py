"""Keypose turns dense motion capture into a few editable key poses.

Importing this loads neither bpy nor numpy, so that `keypose.core` works without Blender.
"""

from importlib import import_module

PARTS = (".operators", ".ui", ".cli.command")


def register() -> None:
    for part in PARTS:
        import_module(part, __name__).register()


def unregister() -> None:
    for part in reversed(PARTS):
        import_module(part, __name__).unregister()
