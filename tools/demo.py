"""Extract key poses from FILE, or from a generated walk, jump and backflip."""

import sys
from pathlib import Path

from blender import CHECKOUT, TOOLS, argument_parser, find_blender


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("file", metavar="FILE", nargs="?", type=Path, help="a motion file")
    parser.add_argument("--out", metavar="DIR", type=Path, default="out", help="default: out")
    options = parser.parse_args()
    if options.file and not options.file.is_file():
        parser.error(f"{options.file} is not a file")
    blender = find_blender(options.blender)
    start = ["-b", "--factory-startup", "--python-exit-code", "1", "--python"]
    out = options.out.resolve()
    clip = options.file.resolve() if options.file else out / "sample.bvh"
    if not options.file:
        out.mkdir(parents=True, exist_ok=True)
        # Inside Blender, because this Python may have no numpy.
        if status := blender.run(*start, TOOLS / "sample_motion.py", "--", clip):
            return status
    if status := blender.run(*start, CHECKOUT / "batch.py", "--", clip, "--out", out):
        return status
    for label, suffix in (("Scene", "blend"), ("Report", "json"), ("Picture", "png")):
        print(f"{label + ':':9}{out / clip.stem}.{suffix}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
