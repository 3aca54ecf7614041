"""What a run prints: a line for each file, and a bar."""

import sys
import threading
from collections import Counter
from pathlib import Path
from typing import Any, TextIO

from .records import keyed_frames

BAR = 20


class ProgressLine:
    def __init__(self, total: int) -> None:
        self.total = total
        self.counts: Counter[str] = Counter()
        self.failures: list[tuple[Path, str]] = []  # each with its cause
        self.lock = threading.Lock()
        self.is_live = sys.stdout.isatty()
        self._show_bar(self._bar())

    def made(self, path: Path, name: str, actions: list[dict[str, Any]]) -> None:
        keyed = sum(map(keyed_frames, actions))
        poses = sum(len(action["key_frames"]) for action in actions)
        counts = f"{poses} key poses" + (f", keys on {keyed}" if keyed > poses else "")
        samples = sum(action["samples"] for action in actions)
        worst = max(action["worst_error"] for action in actions)
        figures = f"{counts} of {samples} frames, worst error {worst:.2f} %"
        if clips := sum("clip" in action for action in actions):
            figures = f"{clips} {'clip' if clips == 1 else 'clips'}, {figures}"
        left_out = [
            pose for action in actions for pose in action.get("clip", {}).get("left_out", [])
        ]
        if left_out:
            frames = ", ".join("{start} to {end}".format(**pose) for pose in left_out)
            figures += f"; calibration poses left out: frames {frames}"
        self._count("done", f"{path} -> {name}.blend: {figures}", sys.stdout)

    def kept(self) -> None:
        self._count("up to date", "", sys.stdout)

    def failed(self, path: Path, cause: str) -> None:
        self.failures.append((path, cause))
        self._count("failed", f"Error: {path}: {cause}", sys.stderr)

    def not_combined(self, path: Path, cause: str) -> None:
        """A failure after the inputs have been counted."""
        self.failures.append((path, cause))
        self.counts["not combined"] += 1
        self._show_bar("")
        print_line(f"Error: {path}: {cause}", sys.stderr)

    def tell(self, line: str) -> None:
        with self.lock:
            self._show_bar("")
            print_line(line, sys.stdout)

    def finish(self, folder: Path) -> int:
        """Sum up, and give the exit code."""
        self._show_bar("")
        tally = ", ".join(f"{count} {outcome}" for outcome, count in sorted(self.counts.items()))
        print_line(f"{tally}. Results are in {folder}", sys.stdout)
        return int(bool(self.failures))

    def _count(self, outcome: str, line: str, stream: TextIO) -> None:
        with self.lock:
            self.counts[outcome] += 1
            if line:
                self._show_bar("")
                # A log cannot be redrawn, so there each line carries the bar.
                print_line(line if self.is_live else f"{self._bar()} {line}", stream)
            self._show_bar(self._bar())

    def _bar(self) -> str:
        done = self.counts.total()
        return f"[{'#' * (BAR * done // self.total):-<{BAR}}] {done}/{self.total}"

    def _show_bar(self, bar: str) -> None:
        if self.is_live:
            print(f"\r{'':{BAR + 20}}\r{bar}", end="", flush=True)


def print_line(line: str, stream: TextIO) -> None:
    """Names may hold anything, which must neither steer the terminal nor fail to encode."""
    line = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
