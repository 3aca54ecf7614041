"""Folders that earlier versions wrote.

`reports_1.zip` holds 20 frames of the sample motion, and what commit b456dbd made of them with
`--count 4`. The input's folder is rewritten, and the .blend, which holds paths too, is left out.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from keypose.cli import records, settings
from keypose.core.model.report import Report
from keypose.core.options import Options


@pytest.fixture(autouse=True)
def old_folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("reports_1.zip"), tmp_path)
    (tmp_path / "out/sample.blend").write_bytes(b"edited")


def test_old_results_are_up_to_date_and_in_the_index(batch, capsys, monkeypatch):
    monkeypatch.setattr(settings.Settings, "revision", 1)  # as if their method had not changed
    before = Path("out/sample.json").read_bytes()
    assert batch("sample.bvh", "--count", 4, "--up", "y", "--encoding", "UTF8") == 0
    assert "1 up to date" in capsys.readouterr().out
    assert Path("out/sample.json").read_bytes() == before
    (page,) = Path("out").glob("*.html")
    assert '"poses":4' in page.read_text(encoding="utf-8")


def test_old_results_are_redone_under_their_name(batch, report):
    assert batch("sample.bvh", "--count", 4, "--up", "z") == 0
    assert report("sample")["settings"]["bvh"]["up"] == "Z"
    assert [path.read_bytes() for path in Path("out").glob("*kept*")] == [b"edited"]


@pytest.mark.parametrize(
    ("made_with", "has_option", "asked", "outcome"),
    [
        ("--breakdowns details", True, "", "done"),
        ("--method summary", True, "--method summary", "up to date"),
        ("--breakdowns details", False, "", "done"),
        ("--breakdowns details", False, "--breakdowns details", "done"),
        ("--count 4", True, "--count 4", "done"),
        ("--breakdowns limbs", True, "", "done"),
        ("--output layers", True, "--output layers", "done"),
    ],
)
def test_earlier_results_are_redone_if_the_default_or_their_method_has_changed(
    batch, capture, report, capsys, made_with, has_option, asked, outcome
):
    assert batch(capture(), *made_with.split()) == 0
    earlier = report()
    del earlier["revision"]
    if not has_option:
        del earlier["settings"]["options"]["breakdowns"]
    Path("out/take.json").write_text(json.dumps(earlier))
    for expected in (outcome, "up to date"):
        capsys.readouterr()
        assert batch(capture(), *asked.split()) == 0
        assert f"1 {expected}." in capsys.readouterr().out


def test_exports_of_format_1_are_up_to_date_and_have_no_size(batch, capture, report, capsys):
    assert batch(capture(), "--format", "glb") == 0
    earlier = report() | {"version": 1}
    del earlier["actions"][0]["glb"]["size"], earlier["actions"][0]["glb"]["animation"]
    Path("out/take.json").write_text(json.dumps(earlier))
    assert batch(capture(), "--format", "glb") == 0
    assert "1 up to date" in capsys.readouterr().out
    (page,) = Path("out").glob("*.html")
    assert '"kind":"glb","size":null,"error":0.' in page.read_text(encoding="utf-8")


def test_future_options_and_figures_get_their_defaults(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class MoreOptions(Options):
        props: tuple[str, ...] = ()

    @dataclass(frozen=True)
    class MoreFigures(Report):
        slide: float = 0.5

    def asked(**more):
        options = MoreOptions(target="COUNT", count=4, breakdowns="DETAILS", **more)
        return settings.Settings(options).as_json()

    monkeypatch.setattr(records, "Settings", lambda: settings.Settings(MoreOptions()))
    monkeypatch.setattr(records, "Report", MoreFigures)
    report = records.read(tmp_path / "out/sample.json")
    assert asked() == report["settings"] != asked(props=("Sword",))
    assert report["actions"][0]["slide"] == 0.5
