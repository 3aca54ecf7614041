"""`--combine`: keeps the combined files up to date with the clips' own outputs."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ..core.errors import KeyposeError
from ..scene.store import cuts
from . import clip_names, digests, rest_poses, workers
from .locks import locked
from .outputs import Conversion, Folder, OutputFiles
from .records import Record
from .running import Run
from .settings import EXPORTS, Settings

NO_PATH = ""  # in a claim, where other results have the path of their input


@dataclass(frozen=True)
class CombinedSettings(Settings):
    @property
    def suffixes(self) -> list[str]:
        return [suffix for suffix in super().suffixes if suffix != ".png"]

    @property
    def revision(self) -> int:
        return 1


def prepared(jobs: list[Conversion], name: str) -> list[Conversion]:
    """The jobs with one skeleton for their exports, and without the combined files' name."""
    rooted = any(job.settings.options.root_motion == "EXTRACT" for job in jobs)
    return [
        replace(
            job,
            result_names=[n for n in job.result_names if n.casefold() != name.casefold()],
            settings=replace(job.settings, combined=bool(job.settings.exports), rooted=rooted),
        )
        for job in rest_poses.shared(jobs)
    ]


def combine(run: Run, jobs: list[Conversion], name: str, launch: list[str]) -> None:
    """Of the jobs that the run has finished. Those that do not fit in count as failures."""
    paths = _distinct_paths(jobs)
    finished = {
        path: run.finished[job.path] for path, job in paths.items() if job.path in run.finished
    }
    if not finished:
        return
    settings = CombinedSettings(format=jobs[0].settings.format)
    try:
        with _claim(run.folder, name, jobs, settings) as files:
            if files.name != name:
                run.progress.tell(
                    f'The name "{name}" is taken, so the combined files are "{files.name}"'
                )
            outcome = _update(run, files, list(paths), finished, launch)
    except (KeyposeError, OSError, MemoryError) as error:
        run.progress.not_combined(run.folder.file(name, ".blend"), workers.cause(error, ""))
        return
    for path, cause in outcome["left_out"].items():
        run.progress.not_combined(paths[path].path, f"It is left out of {files.name}. {cause}")


def _distinct_paths(jobs: list[Conversion]) -> dict[str, Conversion]:
    """By their inputs' names. Files that were given one by one may need their folders too."""
    namesakes: dict[str, list[Conversion]] = {}
    for job in jobs:
        namesakes.setdefault(job.name, []).append(job)
    paths = {}
    for name, group in sorted(namesakes.items()):
        above = os.path.commonpath([job.path.resolve() for job in group])
        for job in group:
            paths[job.path.resolve().relative_to(above).as_posix() if group[1:] else name] = job
    return paths


@contextmanager
def _claim(
    folder: Folder, name: str, jobs: list[Conversion], settings: Settings
) -> Iterator[OutputFiles]:
    """Take the first name under which no file would be lost.

    An earlier result of one of these inputs gives way, since that input has another name now.
    """
    inputs = {os.path.realpath(job.path) for job in jobs}
    for candidate in (name, f"{name}-combined"):
        with locked(folder.claim_file(candidate)):
            wanted = {s: folder.file(candidate, s) for s in (*settings.suffixes, ".json")}
            present = {suffix for suffix, path in wanted.items() if os.path.lexists(path)}
            is_ours = folder.owner(candidate).get("path") in {NO_PATH, *inputs}
            is_input = not inputs.isdisjoint(map(os.path.realpath, wanted.values()))
            if not is_input and present <= (folder.written(candidate).keys() if is_ours else set()):
                yield OutputFiles(folder, candidate, {"name": candidate, "path": NO_PATH}, settings)
                return
    raise KeyposeError(f'The name "{name}" is taken in {folder.path}')


def _update(
    run: Run, files: OutputFiles, paths: list[str], finished: dict[str, str], launch: list[str]
) -> Record:
    """Assemble the files unless they are current. Returns what their report says of the clips."""
    folder, settings = run.folder, files.settings
    earlier = folder.report(files.name).get("combined", {})
    names = clip_names.of_inputs(paths, earlier.get("clips", {}))
    members, digest = [], hashlib.sha256(json.dumps(names, sort_keys=True).encode())
    for path, result in finished.items():
        members.append(_member(folder, result) | {"input": path, "name": names[path]})
        contents = digests.of_files(*(folder.file(result, s) for s in settings.suffixes))
        digest.update(json.dumps([path, contents]).encode())
    files = replace(files, identity=files.identity | {"sha256": digest.hexdigest()})
    if not run.force and files.is_current(folder.path):
        files.sign(folder.written(files.name))
        return dict(earlier)
    with files.drafts() as drafts, closing(workers.Worker(launch, run.timeout)) as worker:
        wanted = {suffix: drafts[suffix] for suffix in settings.suffixes}
        request = {"path": "", "members": members, "names": [*names.values()], "drafts": wanted}
        reply = worker.answer(request)
        if "error" in reply:
            raise KeyposeError(reply["error"])
        outcome = {"clips": names} | reply
        for kept in files.publish(drafts, {"actions": [], "failures": [], "combined": outcome}):
            run.progress.tell(f"Your edited version is kept as {kept}")
    count = sum(map(len, reply["animations"].values()))
    written = ", ".join(files.name + suffix for suffix in settings.suffixes)
    run.progress.tell(f"{count} {'clip' if count == 1 else 'clips'} -> {written}")
    return outcome


def _member(folder: Folder, result: str) -> dict[str, Any]:
    """The fields of an `assembling.Member` that come from its report."""
    report = folder.report(result)
    if not report:
        raise KeyposeError(f"Another run is redoing {result}")
    actions = [
        {
            "name": action["name"],
            "take": (action.get("clip") or {}).get(
                "name", action["source"].removesuffix(cuts.SUFFIX)
            ),
            "object": action["armature"],
        }
        for action in report["actions"]
    ]
    fields = {"outputs": str(folder.file(result, "")), "fps": report["fps"], "actions": actions}
    if report["settings"]["onto"]:
        figures = (
            action[name] for action in report["actions"] for name in EXPORTS if name in action
        )
        fields["landed"] = [export["animation"] for export in figures]
    return fields
