"""Run the tests inside Blender. Every argument but --blender goes to pytest."""

import os
import sys

from blender import CHECKOUT, argument_parser, find_blender

PYTEST = "import sys, pytest; sys.exit(int(pytest.main(sys.argv[sys.argv.index('--') + 1 :])))"


def main() -> int:
    options, args = argument_parser(__doc__).parse_known_args()
    blender = find_blender(options.blender)
    # Tests that run these tools use the same Python and the same Blender.
    os.environ["KEYPOSE_HOST_PYTHON"] = sys.executable
    os.environ["KEYPOSE_BLENDER"] = blender.which
    os.chdir(CHECKOUT)
    start = ["-b", "--factory-startup", "--python-exit-code", "1", "--python-expr", PYTEST]
    return blender.run(*start, "--", *args)


if __name__ == "__main__":
    sys.exit(main())
