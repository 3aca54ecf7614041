"""Get Blender and Godot on Debian, whose stable release may have none that is new enough."""

from __future__ import annotations

import json
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

from packages import IS_DEBIAN, apt_install, pip_install, run_as_root
from profiles import cache_folder

SUITES = {"4.3": "trixie", "5.2": "sid"}
# Each module's Python, the suite that has it, and numpy. bpy 4.2 lets pip take numpy 2, although it
# was built for numpy 1, and Blender 4.2 itself ships 1.24.3.
MODULES = {
    "4.2": ("3.11", "bookworm", "1.24.3"),
    "4.5": ("3.11", "bookworm", "1.26.4"),
    "5.3": ("3.13", "trixie", "2.3.4"),
}
VERSIONS = sorted([*SUITES, *MODULES])
NEWEST_PROGRAM = max(SUITES)
X86_64_WHEELS = ["manylinux_2_28_x86_64", "manylinux2014_x86_64"]

# Without OpenBLAS, numpy gets the slow reference BLAS. Mesa opens a window without a GPU.
BLENDER_PACKAGES = (
    "python3-numpy python3-requests python3-cattr libopenblas0-pthread bubblewrap "
    "libgl1-mesa-dri libegl1 libgl1 libglx-mesa0"
)
MODULE_PACKAGES = (
    "libstdc++6 libx11-6 libxrender1 libxxf86vm1 libxfixes3 libxi6 libxkbcommon0 "
    "libsm6 libice6 libgl1 libegl1 libgomp1"
)
# Blender warns at every start without this link.
MTAB_HOOK = '--customize-hook=ln -sf ../proc/self/mounts "$1/etc/mtab"'
SYSTEM_FOLDERS = ("usr", "etc", "bin", "sbin", "lib", "lib64")
# What Blender still needs to see of the host's own system folders.
HOST_PATHS = ("/etc/passwd", "/etc/group", "/usr/local", "/usr/src", "/usr/share/assimp")


def fetch(version: str) -> tuple[list[str], Path]:
    """The command that starts Blender `version`, and its program file. Downloads on first use."""
    if not IS_DEBIAN:
        sys.exit("Install Blender 4.2 or later, and give its path with --blender.")
    if version in MODULES:
        return _module(version)
    suite = SUITES[version]
    return debian_program("blender", suite, cache_folder() / suite, BLENDER_PACKAGES)


def debian_program(name: str, suite: str, root: Path, extras: str = "") -> tuple[list[str], Path]:
    """The command for the program in Debian's package `name`, and its file.

    It is unpacked into `root` on first use, with the packages `extras`. It sees the system folders
    of `suite` and the rest of the host.
    """
    if not root.exists():
        apt_install("bubblewrap")
        _bootstrap(root, suite, f"{name} {extras}", "--variant=apt", MTAB_HOOK)
    parent_transforms = {f"/{name}": root / name for name in SYSTEM_FOLDERS}
    parent_transforms |= {
        str(path): path for path in Path("/").iterdir() if path.name not in SYSTEM_FOLDERS
    }
    parent_transforms |= {path: Path(path) for path in HOST_PATHS}
    parent_transforms["/host"] = Path("/")
    bwrap = ["bwrap", "--die-with-parent"]
    command = list(bwrap)
    for inside, outside in parent_transforms.items():
        command += ["--dev-bind-try", str(outside), inside]
    # Tests put this before a command to run it as the host would.
    host = [*bwrap, "--dev-bind", "/host", "/", "--setenv", "PATH", os.environ["PATH"]]
    command += ["--setenv", "KEYPOSE_HOST", json.dumps(host)]
    # Blender looks for its Python on PATH, and must not find one of the host's.
    command += ["--setenv", "PATH", "/usr/bin:/usr/sbin"]
    return [*command, f"/usr/bin/{name}"], root / "usr/bin" / name


def _module(version: str) -> tuple[list[str], Path]:
    """The official `bpy` module, which needs a Python for x86_64, behind a `blender` script."""
    python, suite, numpy = MODULES[version]
    root = cache_folder() / f"{suite}-amd64"
    folder = cache_folder() / f"bpy-{version}-numpy-{numpy}"
    script = folder / "blender"
    if script.exists():
        return [str(script)], script
    emulator = [] if platform.machine() == "x86_64" else _emulator()
    if not root.exists():
        packages = f"python{python} {MODULE_PACKAGES}"
        _bootstrap(root, suite, packages, "--variant=extract", "--arch=amd64")
    # An older pip compares the Python that bpy asks for with its own.
    wanted = ["--ignore-requires-python", f"bpy=={version}.*", f"numpy=={numpy}"]
    pip_install(folder, python, X86_64_WHEELS, *wanted)
    # From trixie on, there is no /lib apart from /usr/lib.
    libs = [*root.glob("lib/x86_64-linux-gnu"), root / "usr/lib/x86_64-linux-gnu"]
    loader = [f"{libs[0]}/ld-linux-x86-64.so.2", "--library-path", ":".join(map(str, libs))]
    # A copy, because the cache outlives any one checkout.
    main = folder / "bpy_main.py"
    main.write_bytes(Path(__file__).with_name(main.name).read_bytes())
    command = [*emulator, *loader, f"{root}/usr/bin/python{python}", "-E", "-s", str(main)]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return [str(script)], script


def _emulator() -> list[str]:
    """Debian trixie's QEMU, which is linked statically. bpy 5.3 aborts under bookworm's."""
    root = cache_folder() / "qemu"
    if not root.exists():
        _bootstrap(root, "trixie", "qemu-user", "--variant=extract")
    return [str(root / "usr/bin/qemu-x86_64"), "-cpu", "Nehalem"]


def _bootstrap(root: Path, suite: str, packages: str, *options: str) -> None:
    """Unpack a Debian system into `root`, which appears only once it is complete."""
    print(f"Fetching Debian {suite} into {root}", file=sys.stderr)
    apt_install("mmdebstrap", "debian-archive-keyring")
    # A mirror that the host's apt is set up to accept has to be accepted here too.
    dump = ["apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::Check-Date"]
    inherited = [f"--aptopt={line}" for line in subprocess.getoutput(shlex.join(dump)).splitlines()]
    partial = root.with_suffix(".partial")
    root.parent.mkdir(parents=True, exist_ok=True)
    run_as_root("rm", "-rf", "--one-file-system", partial)
    arguments = ["--quiet", "--mode=root", f"--include={packages}", *options, *inherited]
    run_as_root("mmdebstrap", *arguments, suite, partial)
    run_as_root("chown", "-hR", f"{os.getuid()}:{os.getgid()}", partial)
    partial.rename(root)
