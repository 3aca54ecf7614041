"""What a result remembers of the user's edits. It is stored in the field `edits` of its record.

To store something more, add a field with a default. It is stored as JSON, unless it has a codec.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from ...core.math.time_map import TimeMap
from ...core.steps import Array
from ..actions import Clip
from ..actions.edit_fields import EDITS
from . import records


@dataclass(frozen=True)
class EditState:
    # The keys as they were extracted, with the edits that they contain. See `history.py`.
    history: str = ""
    history_keys: bytes = b""
    # The same, after a tool has refitted the keys.
    baseline: str = ""
    baseline_keys: bytes = b""
    refits: bytes = b""  # what those tools aimed at and what they reached. See `refits.py`
    # From the frames that the keys' stamps name to the source's. See `timing.py`.
    time_map: TimeMap = field(default_factory=TimeMap)
    bone_time_maps: Mapping[str, TimeMap] = field(default_factory=dict)
    report: str = ""  # in the stamps' frames, if the source's cannot tell holds and repeats apart
    part_frames: Array | None = None  # None until a tool changes those of the report
    held: Sequence[tuple[str, float, float]] = ()  # a bone, and two of the source's frames
    moved: Sequence[tuple[str, float, Sequence[float], int]] = ()  # see `MovedContact`
    rest: Sequence[tuple[str, int, int, float]] = ()  # see `actions/added_channels.py`
    ends: Sequence[Sequence[float]] = ()  # see `actions/strides.py`


class Codec(NamedTuple):
    encode: Callable[[Any], str | bytes]
    decode: Callable[[Any], Any]


JSON, TEXT, BYTES = Codec(json.dumps, json.loads), Codec(str, str), Codec(bytes, bytes)
DOUBLES = Codec(
    lambda values: np.asarray(values, "<f8").tobytes(), lambda data: np.frombuffer(data, "<f8")
)
TIME_MAP = Codec(
    lambda times: DOUBLES.encode([times.source, times.result]),
    lambda data: TimeMap(*DOUBLES.decode(data).reshape(2, -1)),
)
TIME_MAPS = Codec(
    lambda maps: json.dumps(
        {name: [m.source.tolist(), m.result.tolist()] for name, m in maps.items()}
    ),
    lambda text: {name: TimeMap(*np.array(points)) for name, points in json.loads(text).items()},
)
CODECS = dict.fromkeys((entry.name for entry in fields(EditState)), JSON) | {
    "history": TEXT,
    "history_keys": BYTES,
    "baseline": TEXT,
    "report": TEXT,
    "baseline_keys": BYTES,
    "refits": BYTES,
    "time_map": TIME_MAP,
    "bone_time_maps": TIME_MAPS,
    "part_frames": DOUBLES,
}


def read(clip: Clip) -> EditState:
    """The clip's state. A source has the default, and so has a result of a later format."""
    record = records.read(clip)
    if record is None or record["version"] > records.VERSION:
        return EditState()
    stored = record[EDITS]
    return EditState(**{name: CODECS[name].decode(stored[name]) for name in CODECS.keys() & stored})


def write(result: Clip, state: EditState) -> None:
    amend(result, **vars(state))


def amend(result: Clip, **changes: object) -> None:
    """Change some fields of the result's state."""
    record = records.read(result)
    assert record is not None
    edits = {name: value for name, value in record[EDITS].items() if name not in changes}
    for name, value in changes.items():
        if value is not None:
            edits[name] = CODECS[name].encode(value)
    records.write(result, record | {EDITS: edits})
