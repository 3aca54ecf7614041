"""Build the extension's zips, one for each platform, with scipy's wheels inside."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path

from blender import CHECKOUT, argument_parser, find_blender
from fetch import X86_64_WHEELS
from macho import refused_libraries
from packages import pip, shipped_scipy
from profiles import cache_folder

MANIFEST = "blender_manifest.toml"
RUN_TIME = ["LICENSE", "__init__.py", "core", "formats", "scene", "state", "operators", "ui", "cli"]

# Blender's name for a platform, and pip's.
PLATFORMS = {
    "linux-x64": X86_64_WHEELS,
    "linux-arm64": ["manylinux_2_28_aarch64", "manylinux2014_aarch64"],
    "macos-x64": ["macosx_11_0_x86_64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "windows-x64": ["win_amd64"],
    "windows-arm64": ["win_arm64"],
}


def scipy_wheel(platform: str, python: str, requirement: str) -> Path:
    """The wheel in the cache, downloaded on first use. Exits if it would not load."""
    folder = cache_folder() / "wheels" / f"{requirement}-{python}-{platform}"
    if not any(folder.glob("*.whl")):
        pip("download", python, PLATFORMS[platform], "--no-deps", "--dest", folder, requirement)
    wheel = next(folder.glob("*.whl"))
    # macOS 27 runs only on Apple Silicon.
    if platform == "macos-arm64" and (refused := refused_libraries(wheel)):
        sys.exit(f"macOS 27 may refuse these libraries of {wheel.name}: {', '.join(refused)}")
    return wheel


def stage(folder: Path, platforms: list[str]) -> None:
    """Fill `folder` with the run-time files, the wheels and a manifest that lists them."""
    for source in CHECKOUT.iterdir():
        if source.name in RUN_TIME:
            (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    (folder / "wheels").mkdir()
    wheels = [
        scipy_wheel(platform, python, requirement)
        for platform in platforms
        for python, requirement in shipped_scipy(platform).items()
    ]
    for wheel in wheels:
        shutil.copy(wheel, folder / "wheels")
    paths = [f"./wheels/{wheel.name}" for wheel in wheels]
    # Top-level keys have to come before the first table.
    keys, bracket, tables = (CHECKOUT / MANIFEST).read_text(encoding="utf-8").partition("\n[")
    keys += f"platforms = {json.dumps(platforms)}\nwheels = {json.dumps(paths, indent=2)}\n"
    (folder / MANIFEST).write_text(keys + bracket + tables, encoding="utf-8")


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--here", action="store_true", help="build only this machine's zip")
    parser.add_argument("--out", metavar="DIR", type=Path, default="dist", help="default: dist")
    options = parser.parse_args()
    blender = find_blender(options.blender)
    extension = ["--factory-startup", "--command", "extension"]
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as built:
        stage(Path(source), [blender.platform] if options.here else list(PLATFORMS))
        folders = ["--source-dir", source, "--output-dir", built]
        if status := blender.run(*extension, "build", "--split-platforms", *folders):
            return status
        for archive in sorted(Path(built).glob("*.zip")):
            if status := blender.run(*extension, "validate", archive):
                return status
            print("Built", shutil.move(archive, options.out / archive.name), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
