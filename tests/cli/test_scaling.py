"""A run's own work for each input must not grow with their number. Calls are counted, not timed."""

import cProfile
import pstats
from pathlib import Path

from keypose.cli import digests, index, planning, running, tables
from keypose.cli.locks import locked
from keypose.cli.outputs import Folder
from keypose.cli.progress import ProgressLine
from keypose.cli.settings import Settings


def calls_of_each_step(top, size, findings):
    """With a table for each input, and all in one folder. No input is really converted."""
    (top / "in").mkdir(parents=True)
    for number in range(size):
        (top / f"in/walk_{number:04}.bvh").write_text(str(number))
    lines = [f'["walk_{number:04}*"]\ncount = {number + 2}' for number in range(size)]
    (top / "clips.toml").write_text("\n".join(['["*"]\nloop = true', *lines]))
    folder, calls = Folder(top / "out"), {}

    def answer(request):
        if "drafts" not in request:
            return {"sha256": digests.of_input(Path(request["path"]))}
        for suffix in (".blend", ".png"):
            Path(request["drafts"][suffix]).write_text("result")
        return findings

    def run():
        folder.create()
        progress = ProgressLine(size)
        for job in jobs:
            running.Run(folder, False, 0, progress)._do(job, answer, wait=True)
        folder.sweep()
        return progress.counts

    def counted(step, work):
        with cProfile.Profile() as profile:
            outcome = work()
        calls[step] = pstats.Stats(profile).total_calls
        return outcome

    rules = counted("reading", lambda: tables.read(top / "clips.toml"))
    jobs = counted("planning", lambda: planning.plan([top / "in"], folder, Settings(), rules))
    assert counted("publishing", run) == {"done": size}
    assert counted("resuming", run) == {"up to date": size}
    page = counted("index", lambda: index.write(folder, {}))
    assert page.read_text(encoding="utf-8").count('"file":"walk_') == size
    return calls


def test_the_bookkeeping_is_linear(batch, capture, report, tmp_path):
    assert batch(capture()) == 0
    findings = {name: report()[name] for name in ("actions", "failures", "fps", "libraries")}
    few, many = (calls_of_each_step(tmp_path / str(size), size, findings) for size in (25, 100))
    assert {step: many[step] / few[step] for step in few if many[step] > 4.1 * few[step]} == {}


def test_only_drafts_that_no_run_is_writing_are_swept(batch, capture):
    folder = Folder(Path("out"))
    folder.create()
    dead, busy = (folder.claim_file(name) for name in ("dead", "busy"))
    kept = {f".{busy.name}.0123abcd.blend.part", ".notes.part"}
    for name in (*kept, f".{dead.name}.0123abcd.blend.part@"):
        Path("out", name).touch()
    with locked(busy):
        assert batch(capture()) == 0
    assert {path.name for path in Path("out").glob(".*.*")} == kept
