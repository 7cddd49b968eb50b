"""Every link to the manual leads to a page and a heading that exist."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
SOURCE_FOLDERS = "analytics benchmarks deploy dispatcher muster muster_core scripts workers .ci".split()  # noqa: SIM905
SOURCE_FILES = ["Makefile", "pyproject.toml", ".dockerignore"]


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def html_attributes(page, names):
    inline = [child for token in tokens_of(page) for child in token.children or []]
    html = "".join(token.content for token in tokens_of(page) + inline if token.type.startswith("html_"))
    return re.findall(rf'\b(?:{names})="([^"]*)"', html)


def anchors_of(page):
    """Return the page's anchors as GitHub names them. A repeated heading gets -1, -2 and so on."""
    anchors, seen = set(html_attributes(page, "id|name")), Counter()
    for opening, heading in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children if part.type in ("text", "code_inline"))
            anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def relative_links(page):
    inline = [child for token in tokens_of(page) for child in token.children or []]
    links = [token.attrs[name] for token in inline for name in ("href", "src") if name in token.attrs]
    return [link for link in links + html_attributes(page, "href|src") if not urlsplit(link).scheme]


def resolves(link, page):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_on_a_page_resolves(page):
    assert [link for link in relative_links(page) if not resolves(link, page)] == []


def test_each_page_that_the_source_names_exists():
    files = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")]
    named = {
        (str(path.relative_to(ROOT)), link.decode())
        for path in files + [ROOT / name for name in SOURCE_FILES]
        if path.is_file() and "__pycache__" not in path.parts
        for link in re.findall(rb"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_bytes())
    }
    assert ("deploy/centre/prometheus/alerts.yml", "docs/runbook.md#nodispatcher") in named
    assert sorted((file, link) for file, link in named if not resolves(link, ROOT / "README.md")) == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in relative_links(ROOT / "README.md")}
    assert [str(page.relative_to(ROOT)) for page in MANUAL if page not in listed] == []


def test_broken_links_are_found_and_code_is_not_taken_for_a_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# `muster up`, again\n\n# Twice\n\n# Twice\n\n"
        "[a](#muster-up-again) [b](page.md#twice-1) [c](#twice-2) `[d](code.md)` [e](https://example.com)\n\n"
        '| Cell |\n|---|\n| [f](gone.md) |\n\n<img src="gone.png">\n\n```\n# Comment\n```\n\n[g](#comment)\n'
    )
    broken = [link for link in relative_links(page) if not resolves(link, page)]
    assert broken == ["#twice-2", "gone.md", "#comment", "gone.png"]
