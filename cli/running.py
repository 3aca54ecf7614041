"""Hands the jobs to the workers, and publishes what they make."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import KeyposeError
from . import workers
from .locks import BusyError
from .outputs import Conversion, Folder
from .progress import ProgressLine

Answer = Callable[[workers.Message], workers.Message]


@dataclass(frozen=True)
class Run:
    folder: Folder
    force: bool
    timeout: float  # seconds, or 0 for no limit
    progress: ProgressLine
    finished: dict[Path, str] = field(default_factory=dict)  # each input's result, if it has one

    def all(self, jobs: list[Conversion], processes: int, launch: list[str]) -> None:
        # Only a worker can be stopped in time, or survive the crash that a .blend can cause.
        if len(jobs) == 1 and not self.timeout and jobs[0].path.suffix.lower() != ".blend":
            self._do(jobs[0], workers.answer, wait=True)
            return
        queue = deque((job, False) for job in jobs)
        pool = [workers.Worker(launch, self.timeout) for _ in jobs[:processes]]
        with ThreadPoolExecutor(len(pool)) as threads:
            for future in [threads.submit(self._work, worker, queue) for worker in pool]:
                future.result()

    def _work(self, worker: workers.Worker, queue: deque[tuple[Conversion, bool]]) -> None:
        with closing(worker):
            while True:
                try:
                    job, wait = queue.popleft()
                except IndexError:
                    return
                try:
                    self._do(job, worker.answer, wait)
                except BusyError:  # another run holds it: try again last, and wait then
                    queue.append((job, True))

    def _do(self, job: Conversion, answer: Answer, wait: bool) -> None:
        path, settings = str(job.path.absolute()), job.settings

        def ask(**request: object) -> workers.Message:
            reply = answer({"path": path, **request})
            if "error" in reply:
                raise KeyposeError(reply["error"])
            return reply

        try:
            digest = ask()["sha256"]  # even reading an input can block
            with self.folder.claim(job, digest, settings, wait) as result:
                if not self.force and result.is_current(job.path):
                    result.sign(self.folder.written(result.name))
                    self.finished[job.path] = result.name
                    self.progress.kept()
                    return
                with result.drafts() as drafts:
                    reply = ask(drafts=drafts, settings=settings.as_json())
                    for kept in result.publish(drafts, reply):
                        self.progress.tell(f"Your edited version is kept as {kept}")
        except (KeyposeError, OSError, MemoryError) as error:
            self.progress.failed(job.path, workers.cause(error, path))
        else:
            self.finished[job.path] = result.name
            if reply["failures"]:
                self.progress.failed(job.path, "; ".join(reply["failures"]))
            else:
                self.progress.made(job.path, result.name, reply["actions"])
