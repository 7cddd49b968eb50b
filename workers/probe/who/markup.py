"""The text of a web page, which may be cut short anywhere."""

import re
from functools import lru_cache

_MARKUP = re.compile(r"(?is)<(script|style|svg)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<[!/]?[a-z][^<>]*(?:>|\Z)")


@lru_cache(maxsize=64)  # a page is judged in each era, and then quoted
def without_markup(text: str) -> str:
    return _MARKUP.sub("\n", text)
