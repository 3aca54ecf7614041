"""Put a capture on a mannequin as key poses, loop it if it has a cycle, and export it."""

from __future__ import annotations

import sys
from pathlib import Path

from blender import TOOLS, argument_parser, find_blender

START = ["-b", "--factory-startup", "--python-exit-code", "1", "--python"]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "file", metavar="FILE", nargs="?", type=Path, help="default: a generated, noisy walk"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, default="out", help="default: out")
    options = parser.parse_args()
    out = options.out.resolve()
    capture = options.file.resolve() if options.file else out / "sample.bvh"
    if options.file and not capture.is_file():
        parser.error(f"{options.file} is not a file")
    if capture.parent == out and capture.suffix.lower() == ".glb":
        parser.error(f"the export would replace {options.file}; choose another --out")
    blender = find_blender(options.blender)
    out.mkdir(parents=True, exist_ok=True)
    make_sample = TOOLS / "sample_motion.py"  # in Blender, since this Python may have no numpy
    if not options.file and (status := blender.run(*START, make_sample, "--", capture)):
        return status
    return blender.run(*START, TOOLS / "demo_job.py", "--", capture, out)


if __name__ == "__main__":
    sys.exit(main())
