"""Protects text in CSV files from spreadsheets, which would run `=1+1` and turn `1-5` into a date.

Such text gets an apostrophe in front, and so does text that already starts with one. A reader therefore gets
the exact text back by removing one leading apostrophe.
"""

from clickhouse_connect.driver.binding import format_str

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_CONVERTED = (
    r"[($€£]?\s*[.,]?\d[\d\s.,:/-]*(?:e[-+]?\d+|t[\d:.]+z?|[ap]m?|[%)$€£+])?",  # 1-5, 2025-06-18, 1.10, 007
    rf"\d+[-./ ]*{_MONTH}[-./ \d]*|{_MONTH}[-./ ]*\d[-./, \d]*",  # 1-may, march1
    r"#[a-z/0]+[!?]?",  # an error, as #N/A
)
_CHANGED = rf"(?i)^['\t\r]|^\s*[-=+@]|^\s*(?:{'|'.join(_CONVERTED)})\s*$"
# These look like the above, but keep their meaning: a short whole number, an address, and the bands.
_UNHARMED = r"^(?:0|[1-9]\d{0,10}|\d+(?:\.\d+){3}|95-99\.9|99\.9\+)$"


def kept_as_text(text: str) -> str:
    """Wrap an SQL expression so that it adds the apostrophe where a spreadsheet would change the text."""
    harmed = f"match({text}, {format_str(_CHANGED)}) AND NOT match({text}, {format_str(_UNHARMED)})"
    return f"if({harmed}, concat('\\'', {text}), {text})"
