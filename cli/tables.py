"""`--settings`: a TOML file whose tables give options to the inputs that their names match."""

import json
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..core.body.humanoid import parsed_bone_map
from ..core.errors import KeyposeError
from ..core.exporting import EXPORTING
from ..core.options import OPTIONS, Option, parse_pins
from ..core.retargeting import RETARGETING
from ..core.spans import parse_spans
from ..core.splitting import SPLITTING
from ..scene import scaling
from ..scene.files import UP_AXES
from .arguments import SPLIT_FLAGS, encoding

WHOLE_RUN = (
    *("out", "format", "frame_rate", "onto", "combine", "as_assets", "settings"),
    *("jobs", "force", "no_index", "timeout"),
)


def _choice(*identifiers: str) -> Option:
    return Option(identifiers[0], "", "", choices=tuple((word, "", "") for word in identifiers))


KNOWN = {
    **OPTIONS,
    **RETARGETING,
    **EXPORTING,
    **{SPLIT_FLAGS.get(name, name): option for name, option in SPLITTING.items()},
    "split": Option(False, "", ""),
    "bones": Option((), "", ""),
    "height": Option(0.0, "", ""),
    "encoding": Option("", "", ""),
    "up": _choice(*UP_AXES),
    "interpolation": _choice("LINEAR", "CUBIC"),
}


class TableError(KeyposeError):
    """A mistake in the settings file. It counts as a wrong argument."""


@dataclass(frozen=True)
class Table:
    pattern: str
    values: dict[str, Any]  # by option, as `Settings` holds them

    def __str__(self) -> str:
        return f"[{_written(self.pattern)}]"


def read(path: Path) -> list[Table]:
    """The file's tables in order, with every value checked."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TableError("{}", error.strerror) from None
    except UnicodeDecodeError:
        raise TableError("It must be saved as UTF-8") from None
    except ValueError as error:
        example = 'A table looks like ["moves/walk*"], with the quotes, and holds lines like'
        raise TableError("It is not valid TOML: {}. {} loop = true", error, example) from None
    return [_table(pattern, entries) for pattern, entries in document.items()]


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Say where in the file an error comes from."""
    try:
        yield
    except KeyposeError as error:
        raise TableError("{}: {}", place, str(error)) from None


def _table(pattern: str, entries: Any) -> Table:
    if not isinstance(entries, dict):
        example = 'Put options under a name in single brackets, such as ["*"] for all inputs'
        raise TableError("{} is not a table. {}", _written(pattern), example)
    table = Table(pattern, {})
    for name, value in entries.items():
        if isinstance(value, dict) and name not in KNOWN and not _nearest(name):
            dotted = _dotted(f"{pattern}.{name}", value)
            advice = f"If that is a file's name, it needs quotes: [{_written(dotted)}]"
            raise TableError("[{}] is a table inside a table. {}", dotted, advice)
        with blaming(table):
            table.values[name] = _checked(name, value)
    with blaming(table):
        _check_amount(table.values)
    return table


def _dotted(name: str, entries: dict[str, Any]) -> str:
    """The header as it was typed, before TOML cut it at each dot."""
    for key, inner in entries.items():
        if isinstance(inner, dict) and key not in KNOWN:
            return _dotted(f"{name}.{key}", inner)
    return name


def _check_amount(values: dict[str, Any]) -> None:
    method, target = values.get("method"), values.get("target")
    if "tolerance" in values and ("count" in values or target == "COUNT" or method == "SUMMARY"):
        raise KeyposeError('tolerance goes with neither a count nor method = "summary"')
    if "count" in values and target == "TOLERANCE":
        raise KeyposeError('count does not go with target = "tolerance"')


def _nearest(name: str) -> list[str]:
    return get_close_matches(name.lower(), KNOWN, 1, cutoff=0.7)


def _checked(name: str, value: Any) -> Any:
    if name.replace("-", "_") in WHOLE_RUN:
        flag = "--" + name.replace("_", "-")
        raise KeyposeError("{} belongs to the whole run: pass {} instead", name, flag)
    if name not in KNOWN:
        hint = "".join(f". Did you mean {other}?" for other in _nearest(name))
        raise KeyposeError("There is no option {}{}", _written(name), hint)
    try:
        value = _converted(name, value)
    except _WrongValueError as expected:
        raise KeyposeError("{} must be {}, not {}", name, str(expected), _written(value)) from None
    KNOWN[name].check(name, value)
    if name == "height":
        scaling.check(value)
    return value


class _WrongValueError(Exception):
    """Its text says what was expected."""


def _require(is_right: bool, expected: str) -> None:
    if not is_right:
        raise _WrongValueError(expected)


def _converted(name: str, value: Any) -> Any:
    """The value as the option's flag would give it. The text of a flag's value does too."""
    option = KNOWN[name]
    if option.choices:
        words = " or ".join(_written(word.lower()) for word in option.identifiers)
        _require(isinstance(value, str) and value.upper() in option.identifiers, words)
        return value.upper()
    if name == "pins":
        is_list = isinstance(value, list) and all(map(_is_number, value))
        _require(is_list or isinstance(value, str), "a list of frames, such as [137, 222]")
        return parse_pins(",".join(map(str, value)) if is_list else value)
    if name == "bones":
        names = [value] if isinstance(value, str) else value
        is_list = isinstance(names, list) and all(isinstance(bone, str) for bone in names)
        _require(is_list, 'a list of names, such as ["*Hand*"]')
        return tuple(names)
    if name == "contacts":
        text = value if isinstance(value, str) else _written(value)
        parse_spans(text)
        return text
    if name == "bone_map":
        is_table = isinstance(value, dict) and all(isinstance(b, str) for b in value.values())
        _require(is_table or isinstance(value, str), 'pairs of names, such as {"hip.L" = "thigh"}')
        pairs = parsed_bone_map(value)
        return _written(dict(sorted(pairs.items()))) if pairs else ""
    if name == "encoding":
        try:
            return encoding(value)
        except (ValueError, TypeError):
            raise _WrongValueError('a text encoding, such as "shift_jis"') from None
    if isinstance(option.default, bool):
        _require(isinstance(value, bool), "true or false")
        return value
    if isinstance(option.default, int):
        _require(type(value) is int, "a whole number")
        return value
    _require(_is_number(value), "a number")
    return float(value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _written(value: Any) -> str:
    """As JSON, which writes names and most values as TOML does."""
    return json.dumps(value, ensure_ascii=False, default=str)
