"""Removes the tags, scripts and styles from a web page, even if the page was cut off in the middle of one."""

import re

_MARKUP = re.compile(r"(?is)<(script|style|svg)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[!/]?[a-z][^<>]*(?:>|\Z)")


def without_markup(text: str) -> str:
    return _MARKUP.sub("\n", text)
