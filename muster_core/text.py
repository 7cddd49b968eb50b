"""Keeps other people's text harmless."""


def printable(text: str) -> str:
    """Spell out control, invisible and surrogate characters, so that no terminal or log acts on them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
