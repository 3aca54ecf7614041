"""The build's check of scipy's wheels for Apple Silicon, on the real ones."""

import subprocess
from pathlib import Path

import pytest
from packages import shipped_scipy

TOOLS = Path(__file__).resolve().parents[2] / "tools"
CHECK = "import sys, build; build.scipy_wheel('macos-arm64', *sys.argv[1:])"


@pytest.fixture
def check(host_python):
    def run(*args):
        command = [*host_python, "-c", CHECK, *args]
        return subprocess.run(command, cwd=TOOLS, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(("python", "requirement"), shipped_scipy("macos-arm64").items())
def test_the_shipped_wheels_pass(check, python, requirement):
    result = check(python, requirement)
    assert result.returncode == 0, result.stderr


def test_the_wheel_that_macos_27_refuses_stops_the_build(check):
    result = check("3.11", "scipy==1.15.3")
    assert result.returncode == 1
    assert "_spropack" in result.stderr
