"""Run the tests inside Blender. Every other argument goes to pytest."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from blender import CHECKOUT, Blender, argument_parser, find_blender

PYTEST = "import sys, pytest; sys.exit(int(pytest.main(sys.argv[sys.argv.index('--') + 1 :])))"
START = ["-b", "--factory-startup", "--python-exit-code", "1", "--python-expr", PYTEST, "--"]


def share(blender: Blender, args: list[str], jobs: int) -> int:
    """Each Blender takes the next free test file. Their outputs follow one another."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*START, f"--claims={folder}", *args]
        logs = [Path(folder, f"{number}.log") for number in range(1, jobs)]
        processes = [blender.start(*command)]
        for log in logs:
            with log.open("wb") as file:
                processes.append(blender.start(*command, stdout=file, stderr=subprocess.STDOUT))
        codes = [process.wait() for process in processes]
        for log in logs:
            sys.stdout.buffer.write(log.read_bytes())
    failure = next(filter(None, codes), 0)
    print(f"{'FAILED' if failure else 'Passed'} in {jobs} Blenders, with exit codes {codes}")
    return failure


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        help="how many Blenders share the tests (default: 2, or 1 with arguments for pytest)",
    )
    options, args = parser.parse_known_args()
    blender = find_blender(options.blender)
    # Tests that run these tools use the same Python and the same Blender.
    os.environ["KEYPOSE_HOST_PYTHON"] = sys.executable
    os.environ["KEYPOSE_BLENDER"] = blender.which
    os.chdir(CHECKOUT)
    jobs = options.jobs or (1 if args else 2)
    return share(blender, args, jobs) if jobs > 1 else blender.run(*START, *args)


if __name__ == "__main__":
    sys.exit(main())
