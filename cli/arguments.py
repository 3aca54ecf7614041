"""The command line's flags."""

import argparse
import codecs
import math
from dataclasses import replace
from pathlib import Path
from threading import TIMEOUT_MAX
from typing import Any

from ..core.errors import KeyposeError
from ..core.exporting import EXPORTING, Exporting
from ..core.options import OPTIONS, Option, Options, parse_pins
from ..core.retargeting import RETARGETING, Retargeting, parsed_bone_map
from ..core.splitting import SPLITTING, Splitting
from ..scene import scaling
from ..scene.files import READERS, UP_AXES
from ..scene.importers.readers import Dialect
from .settings import EXPORTS, Settings

DESCRIPTION = (
    "Extract key poses from every armature and action in motion files. Each input gives a .blend, "
    "a .json report and a .png storyboard in DIR, and DIR/index.html shows them all. Results that "
    "are up to date are kept, so the same command resumes a run."
)
FORMATS = ("blend", *EXPORTS)
TIMEOUT = 4 * 3600
GROUPS = {
    "AMOUNT": "how many key poses (--count implies --target count)",
    "METHOD": "the method",
    "CLEAN_UP": "cleaning a rough capture",
    "LOOP": "clips for games",
    "CLIP": "part of a clip",
    "ADVANCED": "the model",
}
SPLIT_FLAGS = {"count": "activities"}  # --count is for key poses
EPILOG = "Exit code: 0 if every input has its result, 1 if any failed, 2 for wrong arguments."


def parse(arguments: list[str], program: str) -> tuple[argparse.Namespace, Settings]:
    """Raises SystemExit after --help or a mistake."""
    parser = _parser(program)
    words = arguments[1:] if arguments[:1] == ["--"] else arguments
    flags = parser.parse_intermixed_args(_with_formats_joined(words))
    values = {name: getattr(flags, name) for name in OPTIONS}
    values = {name: value for name, value in values.items() if value is not None}
    if flags.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not 0 <= flags.timeout <= TIMEOUT_MAX:
        parser.error(f"--timeout must be from 0 to {TIMEOUT_MAX:.0f} seconds")
    if flags.tolerance is not None and (flags.method == "summary" or flags.target == "count"):
        parser.error("--tolerance goes with neither --method summary nor --target count")
    if flags.count is not None:
        if flags.target == "tolerance":
            parser.error("--count does not go with --target tolerance")
        values["target"] = "count"
    values |= {name: values[name].upper() for name in values if OPTIONS[name].choices}
    values["selected_only"] |= bool(flags.bones)
    try:
        scaling.check(flags.height)
        values["pins"] = parse_pins(flags.pins)
        options, splitting = Options(**values), Splitting(**_splitting(flags))
        exporting = Exporting(flags.all_actions, flags.loop_suffix, flags.frame_rate or 0.0)
        bone_map = parsed_bone_map(flags.bone_map)
        retargeting = Retargeting((flags.ik or Retargeting.ik).upper(), bone_map or "")
    except KeyposeError as error:
        parser.error(str(error))
    if (flags.ik or flags.bone_map) and not flags.onto:
        parser.error("--ik and --bone-map need --onto")
    if replace(splitting, as_assets=False) != Splitting() and not flags.split:
        parser.error("--activities, --sensitivity, --to-origin and --to-start need --split")
    dialect = Dialect(flags.up.upper(), flags.encoding)
    exports = ",".join(name for name in EXPORTS if name in flags.format)
    if exporting != Exporting() and not exports:
        parser.error("--all-actions, --loop-suffix and --frame-rate need --format glb or fbx")
    interpolation = flags.interpolation.upper() if exports else "LINEAR"
    settings = Settings(options, tuple(flags.bones), exports or "blend", dialect, interpolation)
    settings = replace(settings, split=flags.split, splitting=splitting, exporting=exporting)
    if flags.onto:
        settings = replace(settings, onto=str(flags.onto.absolute()), retargeting=retargeting)
    return flags, replace(settings, height=flags.height)


def _splitting(flags: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(flags, SPLIT_FLAGS.get(name, name)) for name in SPLITTING}
    return {name: value for name, value in values.items() if value is not None}


def _with_formats_joined(words: list[str]) -> list[str]:
    """`--format glb fbx` as `--format glb,fbx`. With `nargs`, the flag would swallow inputs."""
    joined: list[str] = []
    for word in words:
        if joined[-2:-1] == ["--format"] and word.lower() in FORMATS and not Path(word).exists():
            joined[-1] += f",{word}"
        else:
            joined.append(word)
    return joined


def formats(text: str) -> list[str]:
    names = text.lower().split(",")
    if not {*names} <= {*FORMATS}:
        raise argparse.ArgumentTypeError(f"{text!r} is not among {', '.join(FORMATS)}")
    return names


def file_name(text: str) -> str:
    """Without the extension of a format, which is added."""
    stem, _, extension = text.rpartition(".")
    name = stem if extension.lower() in FORMATS and "." in text else text
    if not name.strip() or name.startswith(".") or {"/", "\\"} & {*name}:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name for a file in DIR")
    return name


def number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def encoding(name: str) -> str:
    try:
        "BVH".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return codecs.lookup(name).name


def _parser(program: str) -> argparse.ArgumentParser:
    usage = "%(prog)s INPUT... --out DIR [options]"
    parser = argparse.ArgumentParser(program, usage, DESCRIPTION, EPILOG, allow_abbrev=False)
    kinds = f"files ({', '.join(READERS)}), or folders to search"
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help=kinds)

    add = parser.add_argument_group("the run").add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")
    exports = "glb, fbx or glb,fbx: sparse files to write beside the .blend (default: blend)"
    add("--format", metavar="NAMES", type=formats, action="extend", default=[], help=exports)
    keys = "the exports' keys; only some players honour cubic ones (default: linear)"
    add("--interpolation", type=str.lower, choices=("linear", "cubic"), default="linear", help=keys)
    tables = 'a TOML file of options for some inputs, in tables such as ["moves/walk*"]'
    add("--settings", metavar="FILE", type=Path, help=tables)
    together = "also write all clips of one character into NAME.blend, and each --format"
    add("--combine", metavar="NAME", type=file_name, help=together)
    add("--jobs", metavar="N", type=int, default=1, help="worker processes (default: 1)")
    add("--force", action="store_true", help="redo results that are up to date")
    add("--no-index", action="store_true", help="leave index.html as it is")
    limit = f"give up on a file after this long; 0 never does (default: {TIMEOUT})"
    add("--timeout", metavar="SECONDS", type=number, default=TIMEOUT, help=limit)
    tall = "scale each input so that its figure stands this tall (default: 0, which leaves it)"
    add("--height", metavar="METRES", type=number, default=0, help=tall)

    add = parser.add_argument_group("one character").add_argument
    character = "put every clip on the character in this .blend, glTF, VRM or FBX file"
    add("--onto", metavar="FILE", type=Path, help=character)
    for name, option in RETARGETING.items():
        add(f"--{name.replace('_', '-')}", **_flag(option))

    add = parser.add_argument_group("BVH inputs").add_argument
    axes, up = [axis.lower() for axis in UP_AXES], Dialect.up.lower()
    add("--up", type=str.lower, choices=axes, default=up, help=f"the up axis (default: {up})")
    text = f"the text's encoding, such as shift_jis or cp1252 (default: {Dialect.encoding})"
    add("--encoding", metavar="NAME", type=encoding, default=Dialect.encoding, help=text)

    add = parser.add_argument_group("glTF and FBX").add_argument
    for name, option in EXPORTING.items():
        add(f"--{name.replace('_', '-')}", **_flag(option))

    add = parser.add_argument_group("long takes").add_argument
    add("--split", action="store_true", help="make a clip of each activity, or between markers")
    for name, option in SPLITTING.items():
        add(f"--{SPLIT_FLAGS.get(name, name).replace('_', '-')}", **_flag(option))

    groups = {group: parser.add_argument_group(title) for group, title in GROUPS.items()}
    groups["AMOUNT"] = groups["AMOUNT"].add_mutually_exclusive_group()
    for name, option in OPTIONS.items():
        groups[option.group].add_argument(f"--{name.replace('_', '-')}", **_flag(option))
    bones = "only these bones; * matches any text"
    groups["CLIP"].add_argument("--bones", metavar="NAME", nargs="+", default=(), help=bones)
    return parser


def _flag(option: Option) -> dict[str, Any]:
    """A flag with a value has no default of its own, so that `parse` sees which were given."""
    default, text = option.default, option.description
    flag: dict[str, Any] = {"metavar": option.metavar}
    if isinstance(default, bool):
        flag = {"action": argparse.BooleanOptionalAction if default else "store_true"}
        flag["default"] = default
    elif option.choices:
        flag = {"type": str.lower, "choices": [word.lower() for word in option.identifiers]}
        text = ". ".join(f"{word.lower()}: {about}" for word, _, about in option.choices)
    elif isinstance(default, tuple | str):
        flag["default"] = ""
    else:
        flag["type"] = int if isinstance(default, int) else number
    if default:
        text += f" (default: {str(default).lower()})"
    return flag | {"help": text.replace("%", "%%")}
