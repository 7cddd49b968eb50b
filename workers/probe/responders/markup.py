"""The text of a web page, which may be cut short anywhere."""

import re

_MARKUP = re.compile(r"(?is)<(script|style|svg)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[!/]?[a-z][^<>]*(?:>|\Z)")


def without_markup(text: str) -> str:
    return _MARKUP.sub("\n", text)
