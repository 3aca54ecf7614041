"""Random combinations of the flags for a folder of captures. What holds for each is the same."""

import json
from itertools import combinations
from pathlib import Path

import bpy
import numpy as np
import pytest
import rigs
from motion_files import SECONDS, new_hero, write_walk

from keypose.formats.gltf import Container
from keypose.scene import files

SEEDS = range(5)
CLIPS = {"a/walk.bvh": "a_walk", "b/walk.bvh": "b_walk", "歩く.bvh": "歩く"}
FLAGS = (
    "--onto hero.blend",
    "--as-assets",
    "--split --activities 1",
    "--all-actions",
    "--frame-rate 50",
    "--output layers",
    "--interpolation cubic",
)
OPTIONS = ("lock_feet = true", 'root_motion = "extract"', 'root_motion = "in_place"', "count = 6")


def chosen_flags(seed):
    """A covering array: each flag is in three of the five runs, so that every two meet."""
    triples = reversed([*combinations(SEEDS, 3)])
    return [flag for flag, runs in zip(FLAGS, triples, strict=False) if seed in runs]


def lengths(path):
    tree = Container(path.read_bytes()).tree
    return {
        clip["name"]: max(tree["accessors"][s["input"]]["max"][0] for s in clip["samplers"])
        for clip in tree["animations"]
    }


def assets(path):
    with bpy.data.libraries.load(str(path), assets_only=True) as (stored, _):
        return list(stored.actions)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS, ids=lambda seed: " ".join(chosen_flags(seed)))
def test_every_clip_arrives_once_with_its_name_and_length(seed, batch, capsys):
    rng = np.random.default_rng(seed)
    hero = new_hero()
    rigs.animate(hero, range(1, 9))
    hero.animation_data.action.name = "歩く"
    files.save("hero.blend")
    for name in CLIPS:
        write_walk(Path("in", name), rng.choice([24, 30, 60]))
    tables = (f'["{name}"]\n{rng.choice(OPTIONS)}\n' for name in CLIPS)
    Path("clips.toml").write_text("".join(tables), encoding="utf-8")
    flags = " ".join(chosen_flags(seed)).split()
    words = ["in", "--combine", "all", "--format", "glb", "--settings", "clips.toml", *flags]

    assert batch(*words) == 0
    expected = dict.fromkeys(CLIPS.values(), pytest.approx(SECONDS, abs=0.021))
    combined = lengths(Path("out/all.glb"))
    if {"--onto", "--all-actions"} <= {*flags}:
        assert combined.pop("歩く (original)") < SECONDS / 2
    assert combined == expected
    assert assets(Path("out/all.blend")) == []
    for path in (Path("out", name) for name in CLIPS):
        [entry] = json.loads(path.with_suffix(".json").read_text())["actions"]
        name = entry["clip"]["name"] if "--split" in flags else path.stem
        assert lengths(path.with_suffix(".glb"))[name] == pytest.approx(SECONDS, abs=0.021)
        assert assets(path.with_suffix(".blend")) == [name] * ("--as-assets" in flags)
    assert batch(*words) == 0
    assert "3 up to date" in capsys.readouterr().out
