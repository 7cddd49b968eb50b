"""Reads a text file that holds either one URL on each line or a table with a `url` column."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from dispatcher.catalog.files import markdown
from dispatcher.catalog.files.pasted import URL, unwrapped
from dispatcher.catalog.files.tables import PADDING, TOP_LINES, Table, is_header
from dispatcher.catalog.sources.source import Source
from muster_core.errors import BadInput

_DELIMITERS = ",;\t|"
_DECLARED_DELIMITER = re.compile(r'"?sep=([^\w "\r\n]?)"?[,;\s]*', re.IGNORECASE)
_REMARK = re.compile(r"\s#.*", re.DOTALL)
# Matches a line with several cells. A delimiter after a "?" is taken as part of the URL's query.
_CELLS = re.compile(r'[^"?]*[,;\t|]|"[^"]*"\s*[,;\t|]')


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]


def read_lines(source: Source, lines: list[str]) -> None:
    """Add the servers that the lines name to `source`, reading them as Markdown, CSV or a plain list."""
    delimiters = _DELIMITERS
    if lines and (declared := _DECLARED_DELIMITER.fullmatch(lines[0])):
        lines[0], delimiters = "", declared[1] + delimiters
    header = _find_header(lines, delimiters)
    if markdown.has_table(lines):
        markdown.read_tables(source, lines)
    elif header and len(header.cells) > 1:
        _read_table(source, lines, header)
    else:
        read_list(source, lines, header.line if header else 0)


def read_list(source: Source, lines: list[str], header_line: int = 0, unit: str = "line") -> None:
    """Add the URL on each line to `source`, the list of servers that is being read.

    Raises `BadInput` if the lines are a table with no header.
    """
    top = [text for line in lines[:TOP_LINES] if URL.search(text := _without_markup(line))]
    if not header_line and sum(bool(_CELLS.match(text)) for text in top) * 2 > len(top):
        raise BadInput(
            f"There are several columns in {source.title}, and none is headed url. "
            "Put a header above them, such as: name,url"
        )
    for number, line in enumerate(lines, 1):
        text = _without_markup(line)
        if text and text.lower() != "url" and (number > header_line or URL.match(text)):
            source.add_pasted(f"{unit} {number}", text)


def _without_markup(line: str) -> str:
    """Return a line without its comment, its markup and any empty cells that a spreadsheet added."""
    text = line.strip(PADDING + _DELIMITERS)
    text = "" if text.startswith("#") else _REMARK.sub("", text).rstrip()
    return text if URL.match(text) else unwrapped(markdown.list_item(text))


def _find_header(lines: list[str], delimiters: str) -> _Header | None:
    for number, line in enumerate(lines[:TOP_LINES], 1):
        if line.startswith("# "):
            continue
        for delimiter in delimiters:
            if is_header(cells := _cells(line, delimiter)):
                return _Header(number, delimiter, cells)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    line = line[: csv.field_size_limit()].rstrip("\r\n")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip(PADDING) for cell in cells]


def _read_table(source: Source, lines: list[str], header: _Header) -> None:
    table = Table(source, f"line {header.line}", header.cells)
    for number, line in enumerate(lines[: header.line - 1], 1):
        if any(URL.match(unwrapped(cell)) for cell in _cells(line, header.delimiter)):
            source.note(f"line {number}", "it stands above the header: move it below")
    for number, cells in _rows(lines, header):
        line = lines[number - 1]
        if line.startswith("```") and not markdown.list_item(line.strip()):
            continue
        if not line.startswith("#"):
            table.add(f"line {number}", cells, header.delimiter)
        elif 0 < table.url_index < len(cells) and URL.match(cells[table.url_index]) and line[1] != " ":
            source.note(f"line {number}", "it is read as a comment: quote a cell that starts with #")


def _rows(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row below the header, with the number of its first line.

    If a quote is never closed, that line is read on its own, so that it does not swallow the rows after it.
    """
    done = header.line
    while done < len(lines):
        start = done
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield done + 1, [cell.strip(PADDING) for cell in cells]
                done = start + reader.line_num
        except csv.Error:
            yield done + 1, _cells(lines[done], header.delimiter)
            done += 1
