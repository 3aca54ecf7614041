"""Run Blender in a private profile that has scipy and the test packages.

Every argument but --blender goes to Blender.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fetch import MODULES, NEWEST_PROGRAM, VERSIONS, X86_64_WHEELS, fetch
from packages import OLDEST_SCIPY, SCIPY, pip_install, shipped_scipy
from profiles import cache_folder, profile_folder, site_folder

TOOLS = Path(__file__).resolve().parent
CHECKOUT = TOOLS.parent
OLDEST = [4, 2]
TEST_PACKAGES = ["pytest", "pykalman", "ruptures", "matplotlib"]
INSTALL_PATTERNS = [
    ("/Applications", "Blender*.app/Contents/MacOS/Blender"),
    ("~/Applications", "Blender*.app/Contents/MacOS/Blender"),
    ("C:/Program Files", "Blender Foundation/Blender*/blender.exe"),
    ("C:/Program Files (x86)", "Steam/steamapps/common/Blender/blender.exe"),
    ("/opt", "blender*/blender"),
    ("~", "blender*/blender"),
    ("~", ".steam/steam/steamapps/common/Blender/blender"),
]
PROBE = """
import bpy, json, numpy, runpy
tag = runpy.run_path({profiles!r})["python_tag"]()
with open({answer!r}, "w") as file:
    json.dump([bpy.app.version, tag, numpy.__version__], file)
"""


class Blender(NamedTuple):
    which: str
    command: list[str]
    version: list[int]
    python_tag: str
    numpy: str

    @property
    def python(self) -> str:
        return self.python_tag.partition("-")[0]

    @property
    def platform(self) -> str:
        _python, system, *_version, machine = self.python_tag.split("-")
        system = {"macosx": "macos", "win": "windows"}.get(system, system)
        return f"{system}-{'arm64' if machine in ('arm64', 'aarch64') else 'x64'}"

    def run(self, *args: str | Path) -> int:
        """Run in the private profile, and return the exit code."""
        with self.start(*args) as process:
            return process.wait()

    def start(self, *args: str | Path, **options: Any) -> subprocess.Popen[bytes]:
        _fill_profile(self)
        profile = str(profile_folder(self.python_tag))
        env = {**os.environ, "BLENDER_USER_RESOURCES": profile}
        return subprocess.Popen([*self.command, *args], env=env, **options)


def argument_parser(description: str | None, *, add_help: bool = True) -> argparse.ArgumentParser:
    """A parser that has the --blender option, which all tools share."""
    parser = argparse.ArgumentParser(description=description, add_help=add_help, allow_abbrev=False)
    parser.add_argument(
        "--blender",
        metavar="WHICH",
        default=os.environ.get("KEYPOSE_BLENDER"),
        help=f"a path, or one of {', '.join(VERSIONS)} to fetch on Debian "
        f"(default: $KEYPOSE_BLENDER, else your own Blender, else {NEWEST_PROGRAM})",
    )
    return parser


def find_blender(which: str | None) -> Blender:
    """The Blender at a path or of a version. With neither, the user's own or else the newest."""
    if not which:
        own = map(_probe, _installed())
        usable = (blender for blender in own if blender and blender.version >= OLDEST)
        return next(usable, None) or find_blender(NEWEST_PROGRAM)
    if which not in VERSIONS and not shutil.which(which):
        sys.exit(f"{which} is neither a program nor one of {', '.join(VERSIONS)}.")
    blender = _probe(which)
    if not blender or blender.version < OLDEST:
        sys.exit(f"{which} is not a working Blender 4.2 or later with numpy.")
    return blender


def _installed() -> Iterator[str]:
    """The Blender on PATH, then those in the usual folders, newest first."""
    paths = ["blender"]
    for folder, pattern in INSTALL_PATTERNS:
        paths += sorted(map(str, Path(folder).expanduser().glob(pattern)), reverse=True)
    return filter(None, map(shutil.which, paths))


def _probe(which: str) -> Blender | None:
    """Ask a Blender about itself. The answer is kept until its program file changes."""
    if which in VERSIONS:
        command, program = fetch(which)
    else:
        program = Path(shutil.which(which) or which).absolute()
        which = str(program)
        command = [which]
    key = hashlib.sha256(f"{program} {program.stat().st_mtime}".encode()).hexdigest()[:16]
    answer = cache_folder() / "probes" / f"{key}.json"
    if not answer.exists():
        answer.parent.mkdir(parents=True, exist_ok=True)
        code = PROBE.format(profiles=str(TOOLS / "profiles.py"), answer=str(answer))
        probe = [*command, "-b", "--factory-startup", "--python-expr", code]
        subprocess.call(probe, stdout=subprocess.DEVNULL)
    return Blender(which, command, *json.loads(answer.read_text())) if answer.exists() else None


def _fill_profile(blender: Blender) -> None:
    """Install packages that suit Blender's numpy, unless they are there already."""
    site = site_folder(blender.python_tag)
    numpy, usual = f"numpy=={blender.numpy}", SCIPY.get(blender.python, "scipy")
    scipy = shipped_scipy(blender.platform).get(blender.python, usual)
    if blender.which in MODULES:
        scipy = OLDEST_SCIPY  # so that it is tested with both the oldest numpy and the newest
    wanted = [numpy, scipy, *TEST_PACKAGES]
    stamp = site / "requirements.txt"
    if stamp.exists() and stamp.read_text().split() == wanted:
        return
    print(f"Installing {', '.join(wanted[1:])} into {site}", file=sys.stderr)
    site.parent.mkdir(parents=True, exist_ok=True)
    platforms = X86_64_WHEELS if blender.python_tag.endswith("linux-x86_64") else []
    with tempfile.TemporaryDirectory(dir=site.parent) as scratch:
        fresh = Path(scratch, "site")
        pip_install(fresh, blender.python, platforms, numpy, usual, *TEST_PACKAGES)
        # These two were only there to steer the choice of the other versions.
        for folder in [*fresh.glob("numpy*"), *fresh.glob("scipy*")]:
            (shutil.rmtree if folder.is_dir() else Path.unlink)(folder)
        # Like Blender with a bundled wheel, ignore the limit that scipy puts on numpy's version.
        pip_install(fresh, blender.python, platforms, "--no-deps", scipy)
        (fresh / stamp.name).write_text("\n".join(wanted))
        shutil.rmtree(site, ignore_errors=True)
        fresh.rename(site)


def main() -> int:
    parser = argument_parser(__doc__, add_help=False)
    # What follows "--" belongs to a script, even if it is --blender.
    split = [*sys.argv, "--"].index("--")
    options, args = parser.parse_known_args(sys.argv[1:split])
    if args in (["-h"], ["--help"]):
        parser.print_help()
        return 0
    return find_blender(options.blender).run(*args, *sys.argv[split:])


if __name__ == "__main__":
    sys.exit(main())
