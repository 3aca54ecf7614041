"""The manual's links lead somewhere, and it names every option."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from keypose.core.options import Options

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    found = list(links(page))
    assert [path for path, _ in found if not path.exists()] == []
    assert [(path, each) for path, each in found if each and each not in anchors(path)] == []


def test_every_page_and_picture_is_linked():
    linked = {path for page in PAGES for path, _ in links(page)}
    assert {path for path in CHECKOUT.glob("docs/**/*") if path.is_file()} <= linked


def test_every_option_is_described():
    scripting = text_of(CHECKOUT / "docs" / "reference" / "scripting.md")
    assert [each.name for each in fields(Options) if f"`{each.name}`" not in scripting] == []
