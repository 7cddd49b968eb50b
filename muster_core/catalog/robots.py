"""Reads the rules that a robots.txt gives for MusterProbe.

Only groups that name MusterProbe count. The `*` group is meant for crawlers, and does not opt a server out.
"""

import posixpath
from functools import lru_cache
from urllib.parse import quote, unquote, urlsplit

from protego import Protego

AGENT = "musterprobe"
MAX_RULES_LENGTH = 64 * 2**10
"""The limit on one origin's rules, which is needed because the dispatcher keeps all rules in memory."""


def robots_origin(url: str) -> str:
    """Return the scheme, host and port of a normalised URL, which together share one robots.txt."""
    scheme, _, rest = url.partition("://")
    authority = rest.partition("/")[0]
    return f"{scheme}://{authority.rpartition('@')[2]}"


def rules_for_us(text: str) -> str:
    """Return the Allow and Disallow lines that apply to MusterProbe.

    If they are too long, forbid everything.
    """
    rules = []
    named = in_agents = False
    for line in text.splitlines():
        field, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        if field.lower() == "user-agent":
            named = (named and in_agents) or value.lower().partition("/")[0] == AGENT
            in_agents = True
        elif field.lower() in ("allow", "disallow"):
            in_agents = False
            if named:
                rules.append(f"{field}: {value}")
    kept = "\n".join(dict.fromkeys(rules))
    return kept if len(kept) <= MAX_RULES_LENGTH else "Disallow: /"


def plain_path(url: str) -> str:
    """Return a URL's path as a server may read it: decoded, and without dot segments or doubled slashes."""
    path = unquote(urlsplit(url).path)
    plain = posixpath.normpath("/" + path.lstrip("/"))
    return plain.rstrip("/") + "/" if path.endswith(("/", "/.", "/..")) else plain


def forbids(rules: str | None, url: str) -> bool:
    """Return whether the rules forbid the URL. A rule for `/mcp` also covers a detour such as `/x/../mcp`."""
    if not rules:
        return False
    parts, path = urlsplit(url), plain_path(url)
    direct = [] if path == unquote(parts.path) else [parts._replace(path=quote(path)).geturl()]
    return not all(_parsed(rules).can_fetch(each, AGENT) for each in (url, *direct))


@lru_cache(maxsize=256)
def _parsed(rules: str) -> Protego:
    return Protego.parse(f"User-agent: {AGENT}\n{rules}")
