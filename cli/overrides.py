"""Each input's own settings: the flags, overridden by the tables that match it, in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.errors import KeyposeError
from ..core.exporting import EXPORTING
from ..core.options import OPTIONS
from ..core.retargeting import RETARGETING
from ..core.splitting import SPLITTING, Splitting
from .arguments import SPLIT_FLAGS
from .patterns import Paths
from .settings import Settings
from .tables import Table, TableError, blaming

# The options that only a split uses, each with its field of `Splitting`.
OF_SPLIT = {SPLIT_FLAGS.get(name, name): name for name in SPLITTING}


def for_inputs(flags: Settings, tables: Sequence[Table], paths: list[list[str]]) -> list[Settings]:
    """The settings of each input. `paths` has those by which a pattern may name it."""
    known = Paths((path, number) for number, names in enumerate(paths) for path in names)
    tables_by_input: list[list[Table]] = [[] for _ in paths]
    matches = [known.matching(table.pattern) for table in tables]
    if unused := [str(table) for table, inputs in zip(tables, matches, strict=True) if not inputs]:
        advice = f'Patterns are paths below the input folder, such as "{paths[0][0]}"'
        raise TableError("No input matches {}. {}", ", ".join(unused), advice)
    for table, inputs in zip(tables, matches, strict=True):
        for number in inputs:
            tables_by_input[number].append(table)

    settings = []
    for names, matching in zip(paths, tables_by_input, strict=True):
        with blaming(f"{' and '.join(map(str, matching))}, for {names[0]}"):
            settings.append(_overridden(flags, matching) if matching else flags)
    for table, inputs in zip(tables, matches, strict=True):
        with blaming(table):
            _check_needs(table, flags, any(settings[number].split for number in inputs))
    return settings


def _check_needs(table: Table, flags: Settings, splits: bool) -> None:
    """Refuse an option that could have no effect, as its flag is refused."""
    for name in table.values:
        if name in OF_SPLIT and not splits:
            raise KeyposeError("{} needs split = true", name)
        if name in (*EXPORTING, "interpolation") and not flags.exports:
            raise KeyposeError("{} needs --format glb or fbx", name)
        if name in RETARGETING and not flags.onto:
            raise KeyposeError("{} needs --onto", name)
        if name == "height" and flags.onto:
            raise KeyposeError("With --onto, all clips share the character's height: pass --height")


def _overridden(flags: Settings, tables: list[Table]) -> Settings:
    values: dict[str, Any] = {}
    for table in tables:
        values |= _implied(table.values) | table.values

    def among(*names: str) -> dict[str, Any]:
        return {name: values[name] for name in names if name in values}

    if values.get("split", flags.split):
        fields = {OF_SPLIT[name]: value for name, value in among(*OF_SPLIT).items()}
        splitting = replace(flags.splitting, **fields)
    else:
        splitting = Splitting(as_assets=flags.splitting.as_assets)
    return replace(
        flags,
        options=replace(flags.options, **among(*OPTIONS)),
        bvh=replace(flags.bvh, **among("up", "encoding")),
        splitting=splitting,
        exporting=replace(flags.exporting, **among(*EXPORTING)),
        retargeting=replace(flags.retargeting, **among(*RETARGETING)),
        **among("bones", "split", "height", "interpolation"),
    )


def _implied(values: dict[str, Any]) -> dict[str, Any]:
    """What a table's options say of others, so that they win over the flags and earlier tables."""
    implied: dict[str, Any] = {}
    if "count" in values or values.get("target") == "COUNT":
        implied |= {"target": "COUNT", "tolerance": OPTIONS["tolerance"].default}
    if "tolerance" in values or values.get("target") == "TOLERANCE":
        implied |= {"method": "PLAYBACK", "target": "TOLERANCE", "count": OPTIONS["count"].default}
    if "bones" in values:
        implied["selected_only"] = bool(values["bones"])
    elif values.get("selected_only") is False:
        implied["bones"] = ()
    return implied
