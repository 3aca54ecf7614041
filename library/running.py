"""Hands the jobs to the workers, and publishes what they make."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

from ..core.errors import KeyposeError
from . import workers
from .locks import BusyError
from .outputs import Folder, Job
from .progress import Progress
from .settings import Settings

Answer = Callable[[workers.Message], workers.Message]


@dataclass(frozen=True)
class Run:
    folder: Folder
    settings: Settings
    force: bool
    progress: Progress

    def all(self, jobs: list[Job], processes: int, launch: list[str]) -> None:
        # A lone file needs no second start-up, unless it is of the kind that can crash Blender.
        if len(jobs) == 1 and jobs[0].path.suffix.lower() != ".blend":
            self._do(jobs[0], workers.answer, wait=True)
            return
        queue = deque((job, False) for job in jobs)
        team = [workers.Worker(launch) for _ in jobs[:processes]]
        with ThreadPoolExecutor(len(team)) as threads:
            for shift in [threads.submit(self._work, worker, queue) for worker in team]:
                shift.result()

    def _work(self, worker: workers.Worker, queue: deque[tuple[Job, bool]]) -> None:
        with closing(worker):
            while True:
                try:
                    job, wait = queue.popleft()
                except IndexError:
                    return
                try:
                    self._do(job, worker.answer, wait)
                except BusyError:  # another run is on it: see at the end whether it succeeded
                    queue.append((job, True))

    def _do(self, job: Job, answer: Answer, wait: bool) -> None:
        try:
            with self.folder.claim(job, wait) as result:
                if not self.force and result.is_current(self.settings):
                    result.sign()
                    self.progress.kept()
                    return
                with result.drafts() as drafts:
                    request = {"path": str(job.path.absolute()), "drafts": drafts}
                    reply = answer(request | {"settings": self.settings.as_json()})
                    if "error" in reply:
                        raise KeyposeError(reply["error"])
                    result.publish(drafts, self.settings, reply)
        except KeyposeError as error:
            self.progress.failed(job.path, str(error))
        except OSError as error:
            other = f": {error.filename}" if error.filename not in (None, str(job.path)) else ""
            self.progress.failed(job.path, f"{error.strerror}{other}")
        else:
            if reply["failures"]:
                self.progress.failed(job.path, "; ".join(reply["failures"]))
            else:
                self.progress.made(job.path, result.name, reply["actions"])
