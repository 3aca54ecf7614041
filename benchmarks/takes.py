"""Clips to measure on, and the click."""

import contextlib
import io
import sys

import bpy
from rigs import activate, animate, armature, chain, tree

from keypose.scene import files, results
from keypose.scene.actions import playing


def find(folders, names=None):
    """The motion files in the folders, or those with these stems."""
    paths = sorted(path for folder in folders for path in folder.glob("*"))
    found = [path for path in paths if path.suffix.lower() in files.READERS]
    if missing := set(names or ()) - {path.stem for path in found}:
        sys.exit(f"There is no clip called {', '.join(sorted(missing))}.")
    if not found:
        sys.exit(f"There are no motion files in {', '.join(map(str, folders))}.")
    return [path for path in found if not names or path.stem in names]


def quietly():
    """Keeps the importers' chatter out of the tables."""
    return contextlib.redirect_stdout(io.StringIO())


def load(path):
    """Open a file, and return its first animated armature, active and playing that clip alone."""
    with quietly():
        files.load(path)
    obj, clip = files.animations()[0]
    activate(obj)
    obj.animation_data_clear()
    playing.assign(obj, clip)
    return obj


def clear():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def extract(**options):
    with quietly():
        bpy.ops.keypose.extract(**options)


def warm_up():
    """The first click also imports scipy, which the speed benchmark measures on its own."""
    clear()
    animate(armature(chain()))
    extract()
    clear()


def generated(frames, bones):
    """An empty scene with one take of a branching rig, about as lively as a capture."""
    clear()
    return animate(armature(tree(bones), mode="ZXY"), range(1, frames + 1), swing=0.25, pace=15)


def report(obj):
    return results.report_of(playing.current(obj))
