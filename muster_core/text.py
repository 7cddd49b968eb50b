"""Keeps other people's text harmless."""

import re
import unicodedata

# A regional flag is spelt with invisible tags. Any other character is taken alone.
_UNUSUAL = re.compile("(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)|\r\n|[^ -~]")
_JOINERS = ("\u200c", "\u200d")


def printable(text: str, *, spaces: bool = False) -> str:
    """Spell out control, invisible and surrogate characters, so that no terminal or log acts on them.

    The joiners that scripts and emoji need stay. With `spaces`, so do tabs, line ends and all spaces.
    """
    if text.isprintable():
        return text

    def shown(found: re.Match[str]) -> str:
        char, before = found[0], text[found.start() - 1 : found.start()]
        if (
            found["flag"]
            or _is_visible(char)
            or (char in _JOINERS and not before.isascii() and _is_visible(before))
            or (spaces and (char in ("\t", "\n", "\r\n") or unicodedata.category(char) == "Zs"))
        ):
            return char
        return char.encode("unicode_escape").decode()

    return _UNUSUAL.sub(shown, text)


def _is_visible(char: str) -> bool:
    """Emoji may be newer than Python's tables."""
    return char.isprintable() or "\U0001f000" <= char <= "\U0001faff"
