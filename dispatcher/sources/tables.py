"""Reads a list of URLs, or a table with a url column, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from dispatcher.sources.pasted import unwrapped
from dispatcher.sources.source import Source
from muster_core.errors import BadInput

_COLUMNS = ("url", "name", "tier", "provider")
_DELIMITERS = ",;\t|"
_TOP_LINES = 100
_PADDING = " \t\r\n\xa0\ufeff\u200b"
_URL = re.compile(r"https?://", re.IGNORECASE)
_REMARK = re.compile(r"\s+#.*", re.DOTALL)
# A delimiter in a query is the URL's own. Before the query, it more likely parts two cells.
_CELLS = re.compile(r'[^"?]*[,;\t|]|"[^"]*"\s*[,;\t|]')


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_lines(source: Source, lines: list[str]) -> None:
    header = _find_header(lines)
    if header and len(header.names) > 1:
        _read_table(source, lines, header)
    else:
        _read_list(source, lines, header.line if header else 0)


def _find_header(lines: list[str]) -> _Header | None:
    for number, line in enumerate(lines[:_TOP_LINES], 1):
        if _URL.search(line) or line.startswith("# "):
            continue
        for delimiter in _DELIMITERS:
            if "url" in (names := [cell.lower() for cell in _cells(line, delimiter)]):
                return _Header(number, delimiter, names)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    line = line[: csv.field_size_limit()].rstrip("\r\n")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip(_PADDING) for cell in cells]


def _read_list(source: Source, lines: list[str], header_line: int) -> None:
    top = [text for line in lines[:_TOP_LINES] if _URL.search(text := _bare(line))]
    if not header_line and sum(bool(_CELLS.match(text)) for text in top) * 2 > len(top):
        raise BadInput(
            f"There are several columns in {source.title}, and none is headed url. "
            "Put a header above them, such as: name,url"
        )
    for number, line in enumerate(lines, 1):
        text = unwrapped(_bare(line))
        if not text or text.lower() == "url" or (number < header_line and not _URL.match(text)):
            continue
        source.add_pasted(f"line {number}", text)


def _bare(line: str) -> str:
    """A line of a list without its comment, and without the empty cells that a spreadsheet adds."""
    text = line.strip(_PADDING + _DELIMITERS)
    if "#" not in text:
        return text
    return "" if text.startswith("#") else _REMARK.sub("", text)


def _read_table(source: Source, lines: list[str], header: _Header) -> None:
    for column in _COLUMNS:
        if header.names.count(column) > 1:
            raise BadInput(f"Line {header.line} of {source.title} has two {column} columns. Rename one.")
    for number, line in enumerate(lines[: header.line - 1], 1):
        if any(_URL.match(cell) for cell in _cells(line, header.delimiter)):
            source.note(f"line {number}", "it stands above the header")
    width = len(header.names)
    places = [header.names.index(column) if column in header.names else width for column in _COLUMNS]
    for number, cells in _rows(lines, header):
        cells += [""] * (width + 1 - len(cells))
        url, name, tier, provider = (cells[place] for place in places)
        if not any(cells) or url.lower() == "url":
            continue
        if lines[number - 1].startswith("#"):
            if places[0] and _URL.match(url) and not lines[number - 1].startswith("# "):
                source.note(f"line {number}", "it is read as a comment: quote a cell that starts with #")
        elif any(cells[width:]):
            problem = f"it has more cells than the header: quote a cell that holds {header.delimiter!r}"
            source.refuse(f"line {number}", url, problem)
        elif not url:
            source.note(f"line {number}", "it has no URL")
        else:
            source.add_pasted(f"line {number}", url, name, tier, provider)


def _rows(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. A quote that is never closed spoils its own line, and no other."""
    done = header.line
    while done < len(lines):
        start = done
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield done + 1, [cell.strip(_PADDING) for cell in cells]
                done = start + reader.line_num
        except csv.Error:
            yield done + 1, _cells(lines[done], header.delimiter)
            done += 1
