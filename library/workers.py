"""Conversions in other Blenders, which start once and take file after file.

A request is a line of JSON on the worker's standard input. Its reply is a marked line among
whatever else Blender prints.
"""

import io
import json
import os
import subprocess
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import KeyposeError
from .settings import Settings

SERVE = "--worker"
MARK = b"keypose-reply "
# The matrices are small, so more threads only get in the way of other workers.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

Message = dict[str, Any]


def answer(request: Message) -> Message:
    """Convert a file in this Blender."""
    from .conversion import convert

    settings, chatter = Settings.from_json(request["settings"]), io.StringIO()
    try:
        with redirect_stdout(chatter), redirect_stderr(chatter):
            return convert(request["path"], request["drafts"], settings)
    except (KeyposeError, OSError) as error:
        return {"error": str(error)}
    except MemoryError:
        return {"error": "There is not enough memory"}
    except Exception as error:  # a fault of ours must not stop the other files
        place = traceback.extract_tb(error.__traceback__)[-1]
        return {"error": f"A bug in Keypose: {error!r} at {place.filename}:{place.lineno}"}


def serve() -> int:
    for line in sys.stdin:
        request = json.loads(line)
        reply = json.dumps(answer(request)).encode()
        try:
            with os.fdopen(1, "wb", closefd=False) as pipe:
                pipe.write(b"\n" + MARK + reply + b"\n")
        except OSError:  # the run was killed, so nobody will publish these
            for draft in request["drafts"].values():
                Path(draft).unlink(missing_ok=True)
    return 0


class Worker:
    """Starts its Blender on the first request, and again after a crash."""

    def __init__(self, launch: list[str]) -> None:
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
        )
        process, last_words = self.process, b""
        assert process.stdin is not None
        assert process.stdout is not None
        with suppress(OSError):  # then it is dead, and its output ends
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        for line in process.stdout:
            if line.startswith(MARK):
                return dict(json.loads(line.removeprefix(MARK)))
            last_words = line.strip() or last_words
        self.close()
        said = f": {last_words.decode(errors='replace')}" if last_words else ""
        return {"error": f"Blender crashed with exit code {process.returncode}{said}"}

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            self.process = None
