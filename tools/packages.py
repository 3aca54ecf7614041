"""Get wheels with pip and Debian packages with apt."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

IS_DEBIAN = Path("/etc/debian_version").exists()

# The scipy that ships, by Python version. 1.15.3 is the last to accept Blender 4.2's numpy.
SCIPY = {"3.11": "scipy==1.15.3", "3.13": "scipy==1.15.3", "3.14": "scipy==1.16.3"}
# For Apple Silicon: later wheels have a flaw that macOS 27 refuses, which macho.py finds.
OLDEST_SCIPY = "scipy==1.14.1"
EXCEPTIONS = {
    "macos-arm64": {"3.11": OLDEST_SCIPY, "3.13": OLDEST_SCIPY},
    # scipy has wheels for Windows on Arm only from 1.16.
    "windows-arm64": dict.fromkeys(SCIPY, "scipy==1.16.3"),
}


def shipped_scipy(platform: str) -> dict[str, str]:
    """The requirement for each Python, on a platform as Blender names it."""
    return EXCEPTIONS.get(platform, SCIPY)


def run(*command: str | Path) -> None:
    """Run a set-up step. It prints to stderr, which leaves stdout to Blender."""
    if subprocess.call(command, stdout=sys.stderr):
        sys.exit(f"This set-up step failed: {' '.join(map(str, command))}")


def run_as_root(*command: str | Path) -> None:
    run(*(["sudo"] if os.geteuid() else []), *command)


def apt_install(*packages: str) -> None:
    """Install those of `packages` that are missing, so that sudo asks only when it has to."""
    query = ["dpkg-query", "--show", "--showformat=${Package}:${db:Status-Status} ", *packages]
    states = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    missing = [name for name in packages if f"{name}:installed" not in states]
    if missing:
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run_as_root(*apt, "update")
        run_as_root(*apt, "install", "--no-install-recommends", *missing)


def pip(verb: str, python: str, platforms: list[str], *args: str | Path) -> None:
    """Run pip on the wheels for another Python. No `platforms` means this machine's."""
    if IS_DEBIAN and not importlib.util.find_spec("pip"):
        apt_install("python3-pip")
    os.environ["PIP_ROOT_USER_ACTION"] = "ignore"  # Nothing goes into the system's Python.
    target = [f"--python-version={python}", *(f"--platform={name}" for name in platforms)]
    run(sys.executable, "-m", "pip", verb, "--quiet", "--only-binary=:all:", *target, *args)


def pip_install(folder: Path, python: str, platforms: list[str], *requirements: str) -> None:
    # The host's own packages, which pip would warn about, have no bearing on `folder`.
    options = ["--upgrade", "--no-compile", "--no-warn-conflicts"]
    pip("install", python, platforms, *options, "--target", folder, *requirements)
