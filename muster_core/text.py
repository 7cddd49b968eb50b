"""Makes text from servers and files safe to print in a terminal or a log."""

import re
import unicodedata

# Matches each character outside printable ASCII. A regional flag emoji is matched whole, because it is spelt
# with invisible characters.
_UNUSUAL = re.compile("(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)|\r\n|[^ -~]")
_JOINERS = ("\u200c", "\u200d")


def printable(text: str, *, spaces: bool = False) -> str:
    """Replace control, invisible and surrogate characters with escapes, so a terminal cannot act on them.

    The joiners that some scripts and emoji need are kept. With `spaces`, tabs, line ends and all kinds of
    space are kept too.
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
    """Return whether a character is printable, counting emoji that are newer than Python's Unicode tables."""
    return char.isprintable() or "\U0001f000" <= char <= "\U0001faff"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 round" or "1,200 rounds"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 5) -> str:
    """List the first few names, shortened and made safe to print, and say how many more there are."""
    shown = ", ".join(printable(name[:200]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
