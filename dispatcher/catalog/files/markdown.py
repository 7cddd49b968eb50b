"""Reads the tables and list items in a Markdown file.

A full Markdown parser is not used, because it would rewrite URLs and treat a placeholder like `<key>` as
HTML.
"""

import re

from dispatcher.catalog.files.pasted import LINK, URL, unwrapped
from dispatcher.catalog.files.tables import PADDING, TOP_LINES, Table, is_header
from dispatcher.catalog.sources.source import Source

_RULE = re.compile(r"[ \t|:+]*-[-\s|:+]*")
_DECORATION = re.compile(r"(?:```|~~~)\w*|[-=*_ ]{3,}|<!--.*-->")
_BULLET = re.compile(r"(?:[-*+>•\u2013]|\d{1,7}[.)])\s+(?:\[[ xX]\]\s+)?")
_BAR = re.compile(r"(?<!\\)\|")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_EMPHASIS = re.compile(r"(?<![\w\\])(\*{1,3}|_{1,3}|`)(?=\S)(.{1,512}?)\1(?!\w)")
_DASHES = ("-", "\u2013", "\u2014")


def list_item(line: str) -> str:
    """Return the line without its bullet or number, or "" for a divider, a code fence or a comment."""
    if _DECORATION.fullmatch(line):
        return ""
    return _ESCAPED.sub(r"\1", line[bullet.end() :]) if (bullet := _BULLET.match(line)) else line


def has_table(lines: list[str]) -> bool:
    """Return whether a Markdown table with a `url` column starts near the top of the lines."""
    top = enumerate(lines[:TOP_LINES], 1)
    return any(_starts_table(lines, number) and is_header(_cells(line)) for number, line in top)


def _starts_table(lines: list[str], number: int) -> bool:
    """Return whether line `number` is a table's header, with bars in it and a separator row below it."""
    return "|" in lines[number - 1] and number < len(lines) and bool(_RULE.fullmatch(lines[number]))


def read_tables(source: Source, lines: list[str]) -> None:
    """Add the rows of each table that has a `url` column to `source`.

    Prose is ignored. A URL that stands alone outside a table is reported, because it was probably meant as a
    row.
    """
    table, in_comment = None, False
    for number, line in enumerate(lines, 1):
        place, line = f"line {number}", line.strip(PADDING)
        if in_comment or line.startswith("<!--"):
            in_comment = "-->" not in line
        elif _RULE.fullmatch(line):
            continue
        elif _starts_table(lines, number) and "://" not in line:
            table = Table(source, place, _cells(line)) if is_header(_cells(line)) else None
            if not table:
                source.notify(f"{place}: the table is ignored. It has no url column.")
        elif "|" not in line:
            if URL.match(url := unwrapped(list_item(line))):
                source.refuse(place, url, "it stands outside the table: give it a row")
        elif table:
            cells = [
                cell if index == table.url_index else _plain(cell) for index, cell in enumerate(_cells(line))
            ]
            table.add(place, [_ESCAPED.sub(r"\1", cell) for cell in cells], "|")


def _cells(line: str) -> list[str]:
    *cells, last = (cell.strip(PADDING) for cell in _BAR.split(line.strip(PADDING).removeprefix("|")))
    return [*cells, last] if last else cells


def _plain(cell: str) -> str:
    """Return a cell's text without links or emphasis. A cell that holds only a dash counts as empty."""
    return "" if cell in _DASHES else _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", LINK.sub(r"\1", cell)))
