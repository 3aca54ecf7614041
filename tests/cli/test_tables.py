"""`--settings`: options for each input."""

from pathlib import Path

import pytest

from keypose.cli import arguments, overrides, planning, tables
from keypose.cli.outputs import Folder
from keypose.cli.patterns import Paths
from keypose.cli.settings import Settings
from keypose.core.retargeting import Retargeting

NAMES = ["walk.bvh", "Walk [2].fbx", "moves/walk_01.bvh", "moves/fast/run.v2.glb", "cafe\u0301.bvh"]


def from_flags(flags):
    return arguments.parse(["in", "--out", "out", *flags.split()], "batch")[1]


@pytest.fixture
def resolved(tmp_path):
    def resolve(text, flags="", names=("walk.bvh",)):
        (path := tmp_path / "clips.toml").write_text(text, encoding="utf-8")
        return overrides.for_inputs(from_flags(flags), tables.read(path), [[n] for n in names])

    return resolve


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", {0, 1, 2, 3, 4}),
        ("walk", {0}),
        ("./WALK.bvh", {0}),
        ("walk*", {0, 1}),
        ("*walk*", {0, 1, 2}),
        ("**/walk*", {0, 1, 2}),
        ("*/walk*", {2}),
        ("walk [2]", {1}),
        ("moves/walk_0[1-3]", {2}),
        ("moves\\walk_??.bvh", {2}),
        ("moves", {2, 3}),
        ("moves/fast/", {3}),
        ("moves/**/*.*", {2, 3}),
        ("*/run.v2", {3}),
        ("*.bvh", {0, 2, 4}),
        ("caf\u00e9", {4}),
        ("walk.fbx", set()),
        ("move", set()),
        ("", set()),
    ],
)
def test_what_a_pattern_matches(pattern, expected):
    assert Paths((name, number) for number, name in enumerate(NAMES)).matching(pattern) == expected


@pytest.mark.parametrize(
    ("flags", "lines", "same_as"),
    [
        (
            "",
            'loop = true; cycle = 2; root_motion = "in_place"',
            "--loop --cycle 2 --root-motion in_place",
        ),
        ("--loop --denoise", "loop = false; root_up = false", "--denoise --no-root-up"),
        ("--tolerance 2", "count = 8", "--count 8"),
        ("--count 8", "tolerance = 2", "--tolerance 2"),
        ("--method summary", "tolerance = 0.5", "--tolerance 0.5"),
        ("", 'method = "SUMMARY"; count = 5', "--method summary --count 5"),
        (
            "",
            "pins = [9, 2.5, 9]; frame_start = 2; frame_end = 30",
            "--pins 2.5,9 --frame-start 2 --frame-end 30",
        ),
        ("", 'pins = "9,3"', "--pins 3,9"),
        (
            "",
            'up = "-z"; encoding = "SJIS"; height = 1.8',
            "--up=-z --encoding shift_jis --height 1.8",
        ),
        ("", 'bones = ["Arm", "*Hand*"]', "--bones Arm *Hand*"),
        ("--bones Arm", "bones = []; loop = true", "--loop"),
        ("", "split = true; activities = 3; to_start = true", "--split --activities 3 --to-start"),
        ("--split --sensitivity 2 --as-assets", "split = false", "--as-assets"),
        (
            "--format glb",
            'loop_suffix = true; interpolation = "cubic"',
            "--format glb --loop-suffix --interpolation cubic",
        ),
    ],
)
def test_a_table_does_what_its_flags_do(resolved, flags, lines, same_as):
    [settings] = resolved("[walk]\n" + lines.replace("; ", "\n"), flags)
    assert settings == from_flags(same_as) == Settings.from_json(settings.as_json())


def test_later_tables_win_option_by_option(resolved):
    text = '\ufeff["*"]\nloop = true\ncount = 6\n[fall]\nloop = false\n["f*"]\ntolerance = 3\n'
    text += "[fly.contacts]\nFoot = [[1, 5]]"
    walk, fall, fly = resolved(text, "--denoise", ["walk.bvh", "fall.bvh", "fly.bvh"])
    assert walk == from_flags("--denoise --loop --count 6")
    assert fall == from_flags("--denoise --tolerance 3")
    assert (fly.options.loop, fly.options.contacts) == (True, '{"Foot": [[1, 5]]}')


def test_each_clip_may_reach_the_character_in_its_own_way(resolved, capture):
    flags = f"--onto {capture('hero.glb')}"
    text = '[walk]\nik = "none"\n[walk.bone_map]\n"hip.L" = "thigh"'
    walk, fall = resolved(text, flags, ["walk.bvh", "fall.bvh"])
    assert walk.retargeting == Retargeting("NONE", '{"hip.L": "thigh"}')
    assert fall == from_flags(flags)
    with pytest.raises(tables.TableError, match="--height"):
        resolved("[walk]\nheight = 2", flags)


def test_patterns_with_several_inputs(capture, tmp_path):
    for name in ("a/walk.bvh", "b/walk.bvh", "b/fall.bvh", "c/deep/jump.bvh"):
        capture(name)
    rules = [
        tables.Table("walk", {"loop": True}),
        tables.Table("b/*", {"denoise": True}),
        tables.Table("jump", {"lock_feet": True}),
    ]
    inputs = [tmp_path / name for name in ("a", "b", "c/deep/jump.bvh")]
    jobs = planning.plan(inputs, Folder(tmp_path / "out"), Settings(), rules)
    assert {job.name: job.settings for job in jobs} == {
        "a/walk.bvh": from_flags("--loop"),
        "b/walk.bvh": from_flags("--loop --denoise"),
        "b/fall.bvh": from_flags("--denoise"),
        "jump.bvh": from_flags("--lock-feet"),
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('["run*"]\nloop = true\n[swim]', ['["run*"], ["swim"]', '"walk.bvh"']),
        ("[walk]\nlop = true", ['["walk"]', '"lop"', "mean loop?"]),
        ('[walk]\nroot-motion = "keep"', ["mean root_motion?"]),
        ("[walk.bvh]\nloop = true", ['quotes: ["walk.bvh"]']),
        ("[walk.v2.bvh]", ['quotes: ["walk.v2.bvh"]']),
        ("[walk]\nloop = true\n[walk.bvh]\nloop = false", ['quotes: ["walk.bvh"]']),
        ("[walk*]\nloop = true", ["line 1", "with the quotes"]),
        ("[walk]\nloop = True", ["line 2"]),
        ("[walk]\n[walk]", ["twice"]),
        ("loop = true", ['"loop" is not a table']),
        ("[[walk]]\nloop = true", ["single brackets"]),
        ('[walk]\nloop = "false"', ['loop must be true or false, not "false"']),
        ("[walk]\ncount = true", ["count must be a whole number"]),
        ("[walk]\ncount = 2.5", ["count must be a whole number"]),
        ("[walk]\ntolerance = nan", ["tolerance must be a number"]),
        ("[walk]\nframe_end = 00:00:05", ["frame_end must be a number"]),
        ("[walk]\ntolerance = 0", ["tolerance must be at least"]),
        ("[walk]\nheight = -1", ["height must be"]),
        ('[walk]\nroot_motion = "fly"', ["root_motion must be", '"in_place"', '"fly"']),
        ('[walk]\npins = [1, "a"]', ["pins must be"]),
        ("[walk]\nbones = 3", ["bones must be"]),
        ('[walk]\nencoding = "klingon"', ["encoding must be"]),
        ("[walk]\nencoding = 1252", ["encoding must be"]),
        ("[walk]\ncontacts = [1, 2]", ["Contacts must be"]),
        ('[walk.bone_map]\nhip.L = "thigh"', ["bone_map must be"]),
        ("[walk]\ncount = 5\ntolerance = 1", ["tolerance goes with neither"]),
        ('[walk]\ncount = 5\ntarget = "tolerance"', ["count does not go"]),
        ('["*"]\nframe_start = 9\n[walk]\nframe_end = 3', ['["*"] and ["walk"], for walk.bvh']),
        ("[walk]\njobs = 2", ["whole run", "--jobs"]),
        ("[walk]\nframe_rate = 30", ["whole run", "--frame-rate"]),
        ("[walk]\nactivities = 2", ["activities needs split"]),
        ("[walk]\nloop_suffix = true", ["loop_suffix needs --format"]),
        ('[walk]\nik = "all"', ["ik needs --onto"]),
        ("[walk]\n# \udce9", ["UTF-8"]),
        (None, ["No such file"]),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(batch, capture, capsys, text, words):
    capture("mocap/walk.bvh")
    if text:
        Path("clips.toml").write_text(text, encoding="utf-8", errors="surrogateescape")
    assert batch("mocap", "--settings", "clips.toml") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert [word for word in ("clips.toml", *words) if word not in line] == []
    assert not Path("out").exists()


def test_changing_a_table_redoes_only_its_clips(batch, capture, report, capsys):
    for seed, name in enumerate(("moves/walk", "moves/fall", "idle")):
        capture(f"mocap/{name}.bvh", seed)

    def run(text):
        Path("clips.toml").write_text(text)
        assert batch("mocap", "--settings", "clips.toml", "--count", 4) == 0
        return capsys.readouterr().out.splitlines()[-1]

    def poses():
        names = ("moves/walk", "moves/fall", "idle")
        return [len(report(name)["actions"][0]["key_frames"]) for name in names]

    assert run('[moves]\ncount = 5\n["*/walk*"]\ncount = 6').startswith("3 done.")
    assert poses() == [6, 5, 4]
    changed = '["moves/*"]\ncount = 5\n["*/walk*"]\ncount = 7\n[idle]\nloop = false'
    assert run(changed).startswith("1 done, 2 up to date.")
    assert poses() == [7, 5, 4]
