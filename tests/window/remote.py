"""A Blender in a real window under Xvfb, with a real mouse and keyboard.

Positions are Blender's: pixels from the window's bottom left.
"""

import json
import os
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

PATIENCE = 60  # seconds before a test gives up


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def open_window(blender, host_command, folder, size=(1280, 800)):
    width, height = size
    screen = ["-screen", "0", f"{width}x{height}x24", "-fbdir", folder, "-nocursor"]
    with ExitStack() as stack:
        xvfb = host_command(["Xvfb", "-displayfd", "1", *screen])
        server = stack.enter_context(_process(xvfb, stdout=subprocess.PIPE, text=True))
        env = {**os.environ, "DISPLAY": f":{int(server.stdout.readline())}", "WAYLAND_DISPLAY": ""}
        env["PYTHONUNBUFFERED"] = "1"
        log = stack.enter_context((folder / "log.txt").open("w"))
        geometry = ["--window-geometry", "0", "0", str(width), str(height)]
        script = ["--python", Path(__file__).with_name("inside.py"), "--", folder]
        command = [*blender, "--factory-startup", "-noaudio", *geometry, *script]
        process = stack.enter_context(_process(command, env=env, stdout=log, stderr=log))
        yield Window(folder, height, host_command(["xdotool"]), env, process)


class Window:
    def __init__(self, folder, height, xdotool, env, process):
        self.folder, self.height, self.process = folder, height, process
        self._xdotool, self._env = xdotool, env

    @property
    def log(self):
        return (self.folder / "log.txt").read_text(errors="replace")

    def run(self, code):
        """Run code with the names of `inside.py`, and return its variable `reply`."""
        request, reply = self.folder / "request.part", self.folder / "reply.json"
        request.write_text(code, encoding="utf-8")
        request.rename(request.with_suffix(".py"))
        self.until(reply.exists)
        answer = json.loads(reply.read_text())
        reply.unlink()
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def get(self, expression):
        return self.run(f"reply = {expression}")

    def until(self, condition):
        """Wait for a function, or for an expression in Blender, to be true."""
        deadline = time.monotonic() + PATIENCE
        while not (condition() if callable(condition) else self.get(f"bool({condition})")):
            assert self.process.poll() is None, f"Blender has quit:\n{self.log}"
            assert time.monotonic() < deadline, f"Waited in vain for {condition}:\n{self.log}"
            time.sleep(0.02)

    def settle(self):
        """Blender handles events and redraws between any two answers."""
        for _ in range(3):
            self.run("")

    def xdotool(self, *args):
        subprocess.check_call([*self._xdotool, *map(str, args)], env=self._env)
        self.settle()

    def move(self, x, y):
        self.xdotool("mousemove", round(x), round(self.height - 1 - y))

    def click(self, x, y):
        self.move(x - 2, y)
        self.move(x, y)
        self.xdotool("mousedown", 1)
        self.xdotool("mouseup", 1)

    def drag(self, distance):
        """Press and move sideways, without letting go."""
        self.xdotool("mousedown", 1)
        for _ in range(4):
            self.xdotool("mousemove_relative", "--", distance // 4, 0)

    def raise_timeline(self, top):
        """Drag the viewport's lower border up to this height."""
        _, bottom, _, _ = self.box("VIEW_3D")
        self.move(300, bottom - 1)
        self.move(301, bottom - 2)
        self.xdotool("mousedown", 1)
        self.move(300, top)
        self.xdotool("mouseup", 1)

    def box(self, editor, part="WINDOW"):
        """A region's left, bottom, width and height."""
        return self.run(f"r = region({editor!r}, {part!r}); reply = r.x, r.y, r.width, r.height")

    def screenshot(self):
        """(height, width, RGB) of the X server's own screen, bottom row first."""
        self.settle()
        dump = (self.folder / "Xvfb_screen0").read_bytes()
        width, height = struct.unpack_from(">II", dump, 16)
        pixels = np.frombuffer(dump[-4 * width * height :], np.uint8).reshape(height, width, 4)
        return pixels[::-1, :, 2::-1].astype(int)
