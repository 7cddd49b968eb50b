"""Undoes the escapes that can disguise a name in a text, such as `example%2Ecom`."""

import html
import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

_MOST_LAYERS = 8
_BACKSLASHES = re.compile(r"\\+(?:x(?P<byte>[0-9a-f]{2})|u(?P<code>[0-9a-f]{4})|(?P<space>[bfnrt]))?", re.I)
# Python refuses to read a number of thousands of digits, as a character reference may have.
_LONG_REFERENCE = re.compile(r"&#0*([0-9]{1,8})[0-9]*")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")


def folded(text: str) -> str:
    """Return the text in lower case and in one Unicode form, much as IDNA reads a host name.

    An underscore becomes a dot, so that `example.com` is found in `fetch_example.com`.
    """
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("\u3002", ".")
    return text.casefold().replace("_", ".")


def spellings(text: str) -> Iterator[str]:
    """Yield the text in lower case, and yield it again after each layer of escapes is undone.

    Every layer is yielded, because what looks like an escape may be none, as in `C:\\news.example`.
    """
    yield folded(text)
    for _ in range(_MOST_LAYERS):
        before = text
        for mark, undo in (("%", unquote), ("&", _without_entities), ("\\", _without_backslashes)):
            if mark in text and (plain := undo(text)) != text:
                text = plain
                yield folded(text)
        if text == before:
            return


def _without_entities(text: str) -> str:
    return html.unescape(_LONG_REFERENCE.sub(r"&#\1", text))


def _without_backslashes(text: str) -> str:
    def plain(escape: re.Match[str]) -> str:
        if escape["byte"]:
            return f"%{escape['byte']}"  # the next layer reads a run of bytes as UTF-8
        return chr(int(escape["code"], 16)) if escape["code"] else " " if escape["space"] else ""

    return _BACKSLASHES.sub(plain, text)
