"""`blender -c keypose`. Imports nothing else until it runs, so that enabling stays quick."""

import bpy

_handles: list[object] = []


def _execute(arguments: list[str]) -> int:
    from .main import main

    return main(arguments, "blender -c keypose", ["-c", "keypose"])


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("keypose", _execute))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
