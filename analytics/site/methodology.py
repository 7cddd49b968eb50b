"""Supplies the site's methodology page with the text of docs/methodology.md and the operator's contact."""

import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from muster_core.runtime.settings import Settings

_TITLE_TOKENS = 3
"""The Markdown title is parsed into three tokens. They are left out, since the template has its own title."""


class Contact(NamedTuple):
    """How to reach the operator. `href` is None unless the text is a mail address or a web address."""

    text: str
    href: str | None


def contact_of(settings: Settings, root: str) -> Contact | None:
    """Return the operator's contact to show on the site whose address is `root`, or None if there is none.

    The site's own contact setting comes first, and then the contact in the probe's User-Agent. A contact
    that leads to this site's front page or to a methodology page is skipped: the reader is already there.
    """
    own = re.compile(
        rf"(https?://{re.escape(root.partition('://')[2])}|https?://.*/methodology)/?([?#].*)?", re.I
    )
    for text in (settings.site_contact.strip(), settings.contact.strip()):
        if text and not own.fullmatch(text):
            if re.fullmatch(r"[^\s:/@]+@[^\s:/@]+", text):
                return Contact(text, f"mailto:{text}")
            return Contact(text, text if re.match(r"https?://|mailto:", text) else None)
    return None


@cache
def method() -> Markup:
    """Render docs/methodology.md as HTML, and give each heading an id that other pages can link to.

    The package holds that file as a symbolic link. Links that leave the page become plain text, because the
    site does not serve the rest of the manual.
    """
    markdown = MarkdownIt("js-default")
    tokens = markdown.parse((files("analytics.site") / "methodology.md").read_text(encoding="utf-8"))
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", re.sub(r"[^\w-]", "", following.content.lower().replace(" ", "-")))
        leads_out = False
        for child in token.children or []:
            if child.type == "link_open":
                leads_out = not str(child.attrs["href"]).startswith("#")
            child.hidden = leads_out and child.type in ("link_open", "link_close")
    return Markup(markdown.renderer.render(tokens[_TITLE_TOKENS:], markdown.options, {}))
