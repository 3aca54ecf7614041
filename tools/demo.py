"""Take a generated, noisy capture all the way to a game file, or extract key poses from FILE."""

from __future__ import annotations

import sys
from pathlib import Path

from blender import CHECKOUT, TOOLS, argument_parser, find_blender

START = ["-b", "--factory-startup", "--python-exit-code", "1", "--python"]
TO_CLIPS = ["--denoise", "--lock-feet", "--split", "--to-origin", "--to-start"]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("file", metavar="FILE", nargs="?", type=Path, help="a motion file")
    parser.add_argument("--out", metavar="DIR", type=Path, default="out", help="default: out")
    options = parser.parse_args()
    if options.file and not options.file.is_file():
        parser.error(f"{options.file} is not a file")
    blender, out = find_blender(options.blender), options.out.resolve()
    clip = options.file.resolve() if options.file else out / "sample.bvh"
    batch: list[str | Path] = [CHECKOUT / "batch.py", "--", clip, "--out", out]
    made = {
        label: out / f"{clip.stem}.{suffix}"
        for label, suffix in (("Scene", "blend"), ("Report", "json"), ("Picture", "png"))
    }
    scripts = [batch]
    if not options.file:
        out.mkdir(parents=True, exist_ok=True)
        made |= {"Loop": out / "sneak.blend", "Game file": out / "sneak.glb"}
        scripts = [
            [TOOLS / "sample_motion.py", "--", clip],  # this Python may have no numpy
            [*batch, *TO_CLIPS],
            [TOOLS / "demo_loop.py", "--", made["Scene"], made["Loop"], made["Game file"]],
        ]
    for script in scripts:
        if status := blender.run(*START, *script):
            return status
    for label, path in made.items():
        print(f"{label + ':':11}{path}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
