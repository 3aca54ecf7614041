"""Files appear whole, and as readable as their neighbours."""

import signal
from pathlib import Path

import pytest

from keypose.core.errors import KeyposeError
from keypose.formats.whole_file import write_whole


def test_a_file_is_made_as_any_other_in_its_folder(tmp_path, monkeypatch):
    # On Windows a file keeps the access of the folder that it was made in.
    made_in, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda a, b: made_in.append(a.parent) or replace(a, b))
    plain, path = tmp_path / "plain", tmp_path / ("long" * 60)
    plain.touch()
    write_whole(path, b"new")
    assert made_in == [tmp_path]
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode == plain.stat().st_mode
    assert set(tmp_path.iterdir()) == {plain, path}


def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "walk.glb"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(KeyposeError, match=r"Cannot write .*walk\.glb.*too large"):
            write_whole(path, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
