"""Cleans up URLs that people paste from mail, chat and manuals, and finds mistakes in them.

A pasted URL may be wrapped in quotes, end in a full stop, or hold a placeholder such as `<your-key>`.
Checking such a URL would report a healthy server as down. Messages never quote the URL, which may hold a
secret.
"""

import re
from urllib.parse import quote, unquote

from muster_core.catalog.endpoint import MAX_URL_LENGTH, PLAIN_URL

URL = re.compile(r"https?://", re.IGNORECASE)
LINK = re.compile(r'\[([^\[\]]*)\]\(\s*((?:[^\s()]|\([^\s()]*\))+)(?:\s+"[^"]*")?\s*\)')
"""Matches a Markdown link. The groups are the link's text and its target."""

_WRAPPERS = {'""', "''", "``", "<>", "()", "[]", "**", "__", "“”", "„“", "””", "«»", "»«", "「」"}
_WRAPPERS |= {"\u2018\u2019", "\u201a\u2018"}
_MOST_WRAPPERS = 8

# These words are the only signs of a placeholder that fit in a `PLAIN_URL`. A plain URL without them skips
# the slower rules below.
_PLAIN_BUT = re.compile(r"your|here|xxx|\.\.\.")

_START, _END = r'(?<![^/=:"])', r'(?![^/&?@:"])'
_SECRET = "(?:key|token|secret|password)"
_PLACEHOLDERS = (
    r"<[\w .:|/-]+>",  # <your-key>
    r"\{ *[\w.|-]+ *\}",  # {key}, {{ key }}
    r"(?<![^/=:@._-])\[[^\W\d][\w -]*\](?![=\[])",  # [key], but not ?filter[name]=
    r"\$[{(]\w",  # ${input:key}, $(cat key)
    rf"(?<![^\W_])\$(?:[A-Z][A-Z0-9_]+\b|(?i:env:|\w*{_SECRET}\b))",  # $TOKEN, but not OData's $filter
    rf"(?<!/)/:[A-Za-z_]+{_END}",  # /:tenant
    r"(?<![^\W_])(?:YOUR[_ -]|(?:REPLACE|CHANGE)[_-]?(?:ME|WITH|THIS)(?![^\W_]))",  # YOUR_TEAM, REPLACE_ME
    rf"(?<![^\W_])(?i:your[_-]?(?:[a-z]+[_-]){{0,3}}(?:(?:api)?{_SECRET}|id|(?:user)?name)){_END}",
    r"//your-(?:[a-z]+-)?(?:domain|subdomain|server|host|company|instance|tenant|workspace)\.",
    rf"{_START}(?:[A-Z]+_)*(?:(?:API)?{_SECRET.upper()}|(?<=_)ID){_END}",  # API_KEY, TENANT_ID
    rf"(?i:{_SECRET}[_-]here|=(?:replace|change)[_-]?me){_END}",
    rf"(?<![^/=:_-])(?:x{{3,}}|X{{3,}}){_END}",  # sk-xxxx
)
_PLACEHOLDER = re.compile("|".join(_PLACEHOLDERS))
# A browser percent-encodes a placeholder's brackets but never its letters. Only such signs are decoded, so a
# person can encode a letter to show that a value is real.
_ENCODED_SIGN = re.compile(r"%(?:2[02]|24(?=[A-Z])|3[CE]|[57][BD])", re.IGNORECASE)
_ELISION = re.compile(r"…|\.\.\.|\*\*\*|%[A-Za-z_]\w*%(?![0-9A-Fa-f]{2})")  # also Windows's %TOKEN%

_SEVERAL = re.compile(r"[^?]*[,;|]['\"`<]?https?://|.*\s['\"`<]?https?://", re.IGNORECASE)
_NEVER = re.compile(r"[`\\“”„«»\u2018\u2019\u201a「」。、\uff08\uff09\uff0c]|^[^?]*[\"<>]")
_LAST = ".,;:!*|<>\uff01\uff1a\uff1b\uff1f\u2013\u2014"
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


def unwrapped(text: str) -> str:
    """Return the text without enclosing quotes, brackets or emphasis, or the target of a Markdown link."""
    if text[:1].isalnum():
        return text
    for _ in range(_MOST_WRAPPERS):
        if link := LINK.fullmatch(text):
            if URL.search(link[1]) and link[1].strip("`*_<>/") != link[2].strip("<>/"):
                break
            text = link[2]
        elif len(text) > 1 and text[0] + text[-1] in _WRAPPERS:
            text = text[1:-1].strip()
        else:
            break
    return text


def has_placeholder(url: str) -> bool:
    url = url[:MAX_URL_LENGTH].partition("#")[0]
    decoded = _ENCODED_SIGN.sub(lambda sign: unquote(sign[0]), url)
    return bool(_ELISION.search(url) or _PLACEHOLDER.search(decoded))


def flaw(url: str) -> str:
    """Describe the mistake in an unwrapped URL and how to correct it. Return "" if no mistake is found."""
    if PLAIN_URL.fullmatch(url) and not _PLAIN_BUT.search(url):
        return ""
    if not URL.match(url):
        if not URL.search(url):
            return ""
        if LINK.fullmatch(url):
            return "the link shows one URL and leads to another: keep only the one that you mean"
        return "there is text or punctuation around the URL: keep only the URL"
    url = url.partition("#")[0]
    if url.count("://") > 1 and _SEVERAL.match(url):
        return "it holds several URLs: give each a line of its own"
    if has_placeholder(url):
        return (
            "the URL holds a placeholder: put the real value in its place. If the value is real, "
            "percent-encode its first letter (A is %41), or its punctuation if it has no letter"
        )
    if " " in url:
        return "the URL holds a space: remove the text after it, or write %20 if it belongs"
    if stray := _stray(url):
        escape = "%2E" if stray == "." else quote(stray, safe="")
        where = "ends in" if url.endswith(stray) else "holds"
        return f"the URL {where} a stray {stray!r}: remove it, or write {escape} if it belongs"
    return ""


def _stray(url: str) -> str:
    """Return a punctuation mark that probably does not belong to the URL, or "" if there is none.

    Brackets and quotes that come in pairs are accepted, as in `/a_(b)`, `[::1]` and `?config={"a":1}`.
    """
    if url[-1] in _LAST or (url[-1] == "'" and url.count("'") % 2) or (url[-1] == "?" and "?" in url[:-1]):
        return url[-1]
    if never := _NEVER.search(url):
        return never[0][-1]
    for opening, closing in _BRACKETS.items():
        if surplus := url.count(opening) - url.count(closing):
            return opening if surplus > 0 else closing
    return '"' if url.count('"') % 2 else ""
