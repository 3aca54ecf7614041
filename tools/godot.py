"""Run Godot 4, which the tests play exported files in. Every argument goes to Godot.

It is $KEYPOSE_GODOT if that is set, and otherwise Debian sid's, which is fetched on first use.
"""

from __future__ import annotations

import os
import subprocess
import sys

from fetch import debian_program
from packages import IS_DEBIAN
from profiles import cache_folder

ROOT = cache_folder() / "godot"


def is_ready() -> bool:
    return bool(os.environ.get("KEYPOSE_GODOT")) or ROOT.exists()


def godot_command() -> list[str]:
    if program := os.environ.get("KEYPOSE_GODOT"):
        return [program]
    if not IS_DEBIAN:
        sys.exit("Install Godot 4, and put its path into KEYPOSE_GODOT.")
    # Without the certificates, its editor prints an error at every start.
    command, _file = debian_program("godot", "sid", ROOT, "ca-certificates")
    return command


def main() -> int:
    # On Linux these keep the user's own editor settings out of it.
    profile = str(cache_folder() / "profiles" / "godot")
    folders = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), profile)
    return subprocess.call([*godot_command(), *sys.argv[1:]], env={**os.environ, **folders})


if __name__ == "__main__":
    sys.exit(main())
