"""Tests that the site speaks to visitors, who cannot change a setting and do not know Muster's codes."""

import re
from html import unescape
from importlib.resources import files

import pytest

from tests.analytics.site.crawling import crawl

FOR_THE_OPERATOR = re.compile(r"MUSTER_[A-Z]\w*|(?<![\w-])--[a-z][a-z-]+")
BARE_CODE = re.compile(r"\b(?:gated|degraded|unmeasured|verdicts?|region-rounds?)\b", re.IGNORECASE)


def visible_text(page):
    """Return a page's text, without the commands that a visitor copies into another program."""
    return unescape(re.sub(r'<pre class="setup">[^<]*|<[^>]*>', " ", page))


@pytest.mark.parametrize("which", ["eventful", "troubled"])
def test_no_page_names_a_setting_a_flag_or_a_bare_code(eventful_site, troubled_site, which):
    site = {"eventful": eventful_site, "troubled": troubled_site}[which]
    visited, _ = crawl(site, most_of_a_kind=3)
    pages = {}
    for address in [*visited, f"{site.base_url}status/nobody", f"{site.base_url}check"]:
        reply = site.get(address, follow_redirects=True)
        is_page = reply.headers["content-type"].startswith(("text/html", "application/atom", "image/svg"))
        if is_page:
            pages[address] = visible_text(reply.text)
    assert any("/status/" in address for address in pages) and len(pages) > 20
    assert {(at, word) for at, text in pages.items() for word in FOR_THE_OPERATOR.findall(text)} == set()
    # The data pages describe the export's columns, whose values are codes.
    prose = {at: text for at, text in pages.items() if "/data/" not in at and "/methodology" not in at}
    assert {(at, word) for at, text in prose.items() for word in BARE_CODE.findall(text)} == set()


def test_no_branch_of_a_template_names_a_setting_or_a_flag():
    templates = {each.name: each.read_text() for each in (files("analytics.site") / "templates").iterdir()}
    assert "recheck_diagnosis.html" in templates
    assert [name for name, text in templates.items() if FOR_THE_OPERATOR.search(text)] == []
