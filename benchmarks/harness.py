"""What the benchmarks share. Import it first: outside Blender, it runs the script again inside."""

import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
FOLDERS = [str(CHECKOUT / name) for name in ("benchmarks", "tests", "tools")]


def blender_arguments(*command):
    """The arguments that make Blender run a benchmark's command line."""
    run = (
        f"import runpy, sys; sys.path[:0] = {FOLDERS!r}; "
        "sys.argv = sys.argv[sys.argv.index('--') + 1 :]; "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    start = ["-b", "--factory-startup", "--python-exit-code", "1", "--python-expr", run]
    return [*start, "--", *map(str, command)]


def timed(work, *args, **options):
    """The seconds that a call takes."""
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def show(*cells):
    """Print a row of a Markdown table."""
    texts = (f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join(str(text).replace("|", r"\|") for text in texts), "|", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    show(*columns)
    print("|" + "---|" * len(columns))


if "bpy" in sys.modules:
    from conftest import keypose

    keypose.register()
else:
    sys.path.insert(0, FOLDERS[-1])
    from blender import argument_parser, find_blender

    chosen, rest = argument_parser(None, add_help=False).parse_known_args()
    script = Path(sys.argv[0]).resolve()
    sys.exit(find_blender(chosen.blender).run(*blender_arguments(script, *rest)))
