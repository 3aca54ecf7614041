"""The contacts that a user has set, as the text that options and scenes hold."""

import json
import math
from collections.abc import Iterable, Sequence

from .errors import KeyposeError

Spans = dict[str, list[tuple[float, float]]]  # by bone: each contact's first and last frame


def parse_spans(text: str) -> Spans:
    try:
        parsed = {
            name: [(float(start), float(end)) for start, end in spans]
            for name, spans in json.loads(text or "{}").items()
        }
        if all(-math.inf < a <= b < math.inf for spans in parsed.values() for a, b in spans):
            return {name: merged(spans) for name, spans in parsed.items()}
    except (ValueError, TypeError, AttributeError):
        pass
    example = '{"Foot": [[1, 20], [41, 60]]}'
    raise KeyposeError("Contacts must be written like {}, not {}", example, text)


def spans_text(spans: Spans) -> str:
    return json.dumps({name: merged(ranges) for name, ranges in spans.items()}, ensure_ascii=False)


def by_bone(contacts: Iterable[tuple[str, float, float]]) -> Spans:
    spans: Spans = {}
    for name, start, end in contacts:
        spans.setdefault(name, []).append((start, end))
    return spans


def merged(spans: Iterable[Sequence[float]]) -> list[tuple[float, float]]:
    """The spans in order, with those that touch or overlap joined."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(map(tuple, spans)):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
