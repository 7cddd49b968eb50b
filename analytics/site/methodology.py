"""What the methodology page holds: the manual's page, and the way to the operator."""

import re
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from muster_core.runtime.settings import Settings

_TITLE_TOKENS = 3


class Contact(NamedTuple):
    text: str
    href: str | None


def contact_of(settings: Settings, root: str) -> Contact | None:
    """The User-Agent's contact may lead to this very site, and is then of no use to its reader."""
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
    """docs/methodology.md, which the package holds as a link. Its links to other docs become plain text."""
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
