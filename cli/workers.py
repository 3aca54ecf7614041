"""Conversions in other Blenders, which start once and take file after file.

A request is a line of JSON on the worker's standard input. Its reply is a marked line among
whatever else Blender prints.
"""

import io
import json
import os
import subprocess
import sys
import threading
import traceback
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from . import digests
from .settings import Settings

SERVE = "--worker"
MARK = b"keypose-reply "
# The matrices are small, so more threads only get in the way of other workers.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

Message = dict[str, Any]


def answer(request: Message) -> Message:
    """Convert a file in this Blender, or give its digest if the request has no settings.

    With settings and no drafts, the file is their character: it is checked, and its digest given.
    A request with members is for the combined files.
    """
    path, output = request["path"], io.StringIO()
    try:
        if "members" in request:
            from .assembling import Member, assemble

            members = [Member(**fields) for fields in request["members"]]
            return assemble(members, request["names"], request["drafts"])
        if "settings" not in request:
            return {"sha256": digests.of_input(Path(path))}
        from . import conversion, onto

        settings = Settings.from_json(request["settings"])
        with redirect_stdout(output), redirect_stderr(output):
            if "drafts" not in request:
                return {"sha256": onto.check(settings)}
            return conversion.convert(path, request["drafts"], settings)
    except (KeyposeError, OSError, MemoryError) as error:
        return {"error": cause(error, path)}
    except Exception as error:  # a fault of ours must not stop the other files
        place = traceback.extract_tb(error.__traceback__)[-1]
        return {"error": f"A bug in Keypose: {error!r} at {place.filename}:{place.lineno}"}


def cause(error: Exception, path: str) -> str:
    """Why the input at this path failed."""
    if isinstance(error, MemoryError):
        return "There is not enough memory"
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return error.strerror + ("" if error.filename in (None, path) else f": {error.filename}")


def with_character(settings: Settings, launch: list[str], timeout: float) -> Settings:
    """The settings with the digest of their character, which a worker checks before any work."""
    if not settings.onto:
        return settings
    with closing(Worker(launch, timeout)) as worker:
        reply = worker.answer({"path": settings.onto, "settings": settings.as_json()})
    if "error" in reply:
        raise KeyposeError(f"--onto {settings.onto}: {reply['error']}")
    return replace(settings, onto_digest=reply["sha256"])


def serve() -> int:
    for line in sys.stdin:
        request = json.loads(line)
        reply = json.dumps(answer(request)).encode()
        try:
            with os.fdopen(1, "wb", closefd=False) as pipe:
                pipe.write(b"\n" + MARK + reply + b"\n")
        except OSError:  # the run was killed, so nobody will publish these
            for draft in request.get("drafts", {}).values():
                Path(draft).unlink(missing_ok=True)
    return 0


class Worker:
    """Starts its Blender on the first request, and again after a crash or a timeout."""

    def __init__(self, launch: list[str], timeout: float) -> None:
        self.timeout = timeout or threading.TIMEOUT_MAX
        inherited = [flag for flag in sys.argv if flag == "--python-use-system-env"]
        self.command = [bpy.app.binary_path, *inherited, *launch, SERVE]
        self.process: subprocess.Popen[bytes] | None = None

    def answer(self, request: Message) -> Message:
        self.process = self.process or subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | ONE_THREAD,
            restore_signals=False,  # or a limit on file size kills it with no word of the cause
        )
        process, expired = self.process, threading.Event()

        def stop() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(self.timeout, stop)
        timer.start()
        try:
            reply = self._exchange(process, request)
        finally:
            timer.cancel()
            timer.join()
        if expired.is_set():
            self.close()
            return {"error": f"It was not done after {self.timeout:g} seconds: see --timeout"}
        return reply

    def _exchange(self, process: subprocess.Popen[bytes], request: Message) -> Message:
        last_line = b""
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError):  # then it is dead, and its output ends
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        for line in process.stdout:
            if line.startswith(MARK):
                return dict(json.loads(line.removeprefix(MARK)))
            last_line = line.strip() or last_line
        self.close()
        detail = f": {last_line.decode(errors='replace')}" if last_line else ""
        return {"error": f"Blender crashed with exit code {process.returncode}{detail}"}

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.process = None
