"""Where the set-up keeps its files. Imports only the standard library, so it loads by path."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache folder for Keypose. Deleting it undoes the whole set-up."""
    if sys.platform == "win32":
        base = Path(os.environ["LOCALAPPDATA"])
    elif sys.platform == "darwin":
        base = Path.home() / "Library" / "Caches"
    else:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return base / "keypose"


def python_tag() -> str:
    """Names the wheels that the running Python can load, as in `3.11-linux-x86_64`."""
    return f"{sysconfig.get_python_version()}-{sysconfig.get_platform()}"


def profile_folder(tag: str | None = None) -> Path:
    """The private Blender profile for the Python named by `tag`, by default the running one."""
    return cache_folder() / "profiles" / (tag or python_tag())


def site_folder(tag: str | None = None) -> Path:
    """The profile's packages. Blender searches them after its own, even on a factory start-up."""
    return profile_folder(tag) / "scripts" / "addons" / "modules"
