import json
from pathlib import Path

import numpy as np
import pytest

from keypose.cli import main as cli

SCRIPT = Path(__file__).resolve().parents[2] / "batch.py"
HEADER = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Arm
  {
    OFFSET 0 1 0
    CHANNELS 3 Zrotation Xrotation Yrotation
    End Site
    {
      OFFSET 0 1 0.2
    }
  }
}
MOTION
Frames: 40
Frame Time: 0.00833
"""


@pytest.fixture
def launch():
    return ["-b", "--factory-startup", "--python", str(SCRIPT), "--"]


@pytest.fixture
def batch(launch, tmp_path, monkeypatch):
    """Runs the command line in the test's folder, into `out`, and returns the exit code.

    With no time limit, a lone file saves a worker's start-up.
    """
    monkeypatch.chdir(tmp_path)

    def run(*words, out="out"):
        return cli.main(["--timeout", "0", *map(str, words), "--out", out], "batch", launch)

    return run


@pytest.fixture
def capture(tmp_path):
    """Writes a BVH of two bones and 40 frames, and returns its path."""

    def write(name="take.bvh", seed=0):
        pace = np.random.default_rng(seed).uniform(0.1, 0.3, 9)
        rows = np.sin(np.arange(40)[:, None] * pace) * np.repeat([0.2, 25, 40], 3)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, rows, "%.4f", header=HEADER.strip(), comments="")
        return path

    return write


@pytest.fixture
def report(tmp_path):
    return lambda name="take": json.loads((tmp_path / f"out/{name}.json").read_text())
