"""A clip's contacts: those that its result reports, and the user's own."""

from ...core.model.report import Report
from ...core.spans import Spans, by_bone, parse_spans
from ..actions import Clip


def contacts_of(report: Report | None, source: Clip, spans: str) -> Spans:
    """In the source's frames, by the names that the bones have now."""
    contacts = report.contacts if report else []
    reported = by_bone((source.renames.get(c.name, c.name), c.start, c.end) for c in contacts)
    return reported | parse_spans(spans)
