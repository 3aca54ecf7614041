"""The program behind both `batch.py` and `blender -c keypose`."""

import signal
import sys

from ..core.errors import KeyposeError
from ..scene.requirements import require_scipy
from . import arguments, combining, index, library, planning, running, tables, workers
from .outputs import Folder
from .progress import ProgressLine, print_line


def main(words: list[str], program: str, launch: list[str]) -> int:
    """Return the exit code. `launch` holds the arguments that make a Blender run this again."""
    # Blender would swallow the first Ctrl-C. Stopping at any moment is safe.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if words == [workers.SERVE]:
        return workers.serve()
    try:
        flags, settings = arguments.parse(words, program)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        require_scipy()
        folder = Folder(flags.out)
        overriding = tables.read(flags.settings) if flags.settings else []
        settings = workers.with_character(settings, launch, flags.timeout)
        jobs = planning.plan(flags.inputs, folder, settings, overriding)
        if flags.combine:
            jobs = combining.prepared(jobs, flags.combine)
        folder.create()
        if settings.splitting.as_assets:
            jobs = library.catalogued(jobs, folder)
        progress = ProgressLine(len(jobs))
        run = running.Run(folder, flags.force, flags.timeout, progress)
        run.all(jobs, flags.jobs, launch)
        if flags.combine:
            combining.combine(run, jobs, flags.combine, launch)
        folder.sweep()
        names = {job.path: job.name for job in jobs}
        failures = {names.get(path, path.name): cause for path, cause in progress.failures}
        if not flags.no_index and (page := index.write(folder, failures)).name != "index.html":
            progress.tell(f"index.html is someone's own or was edited, so the index is {page}")
        return progress.finish(folder.path)
    except tables.TableError as error:
        print_line(f"Error: {flags.settings}: {error}", sys.stderr)
        return 2
    except (KeyposeError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("Error: There is not enough memory", file=sys.stderr)
        return 1
