from uuid import UUID

import numpy as np
import pytest

from keypose.core.errors import KeyposeError
from keypose.formats.catalogs import catalog_id, with_folders


def entries(contents):
    lines = [line for line in contents.decode().splitlines() if line and line[0] != "#"]
    assert lines[0] == "VERSION 1"
    return [line.split(":") for line in lines[1:]]


def test_a_folder_keeps_its_id_for_good():
    assert catalog_id("moves/walks") == "3dcede46-ecec-51e4-a801-bfe191f73c3e"
    assert catalog_id("caf\u00e9") == catalog_id("cafe\u0301")


def test_any_names_give_valid_lines_and_are_added_once():
    random, letters = np.random.default_rng(0), [*"aB :\\#\n\r\t.歩é", "\udcff", "\u2028"]
    for _ in range(100):
        names = ["".join(random.choice(letters, random.integers(1, 40))) for _ in range(3)]
        contents = with_folders(b"", ["/".join(names)])
        for depth, (key, path, simple_name) in enumerate(entries(contents), 1):
            assert str(UUID(key)) == catalog_id("/".join(names[:depth]))
            assert len(list(filter(str.strip, path.split("/")))) == depth
            assert "\\" not in path
            assert len(simple_name.encode()) < 64
        assert depth == 3
        assert with_folders(contents, ["/".join(names)]) == contents


def test_what_the_user_wrote_stays_and_new_catalogs_follow_a_rename():
    renamed = f" {catalog_id('moves').upper()} : Hero/Moves : Mine"
    before = f"# Ours\r\nVERSION 1\r\n{UUID(int=7)}:Props:Props\r\n{renamed}".encode()
    after = with_folders(before, ["moves", "moves/walks"])
    line = f"\r\n{catalog_id('moves/walks')}:Hero/Moves/walks:Hero-Moves-walks\r\n"
    assert after == before + line.encode()


def test_a_file_of_comments_gets_a_version_and_another_version_is_refused():
    assert entries(with_folders(b"# To do", ["a"])) == [[catalog_id("a"), "a", "a"]]
    with pytest.raises(KeyposeError, match="VERSION 1"):
        with_folders(b"VERSION 2\n", ["a"])
