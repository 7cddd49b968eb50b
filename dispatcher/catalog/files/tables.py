"""Turns each row of a table into a server to check. The readers of CSV, Markdown and Excel all use this."""

import os
import re
from difflib import get_close_matches

from dispatcher.catalog.files.access_cells import ACCESS_COLUMNS, read_access
from dispatcher.catalog.files.pasted import unwrapped
from dispatcher.catalog.files.watch_cells import WATCH_COLUMNS
from dispatcher.catalog.sources.source import Source
from muster_core.catalog.masking import secrets_in
from muster_core.errors import BadInput
from muster_core.text import printable

TOP_LINES = 100
"""A header is looked for in this many lines at the top of a file."""
PADDING = " \t\r\n\xa0\ufeff\u200b"

_PLAIN_COLUMNS = ("name", "tier", "provider", "labels")
_COLUMNS = ("url", *_PLAIN_COLUMNS, *WATCH_COLUMNS, *ACCESS_COLUMNS)
_NEAR = 0.75
_LONGEST_HEADING = 40
_UNLIKE_WORDS = re.compile(r"[\d=@]|[A-Za-z]{21}|(?:[a-z][A-Z]\w*?){3}")


def is_header(cells: list[str]) -> bool:
    return "url" in map(_heading, cells) and not any("://" in cell for cell in cells)


class Table:
    """Reads the rows under one table header into a list of servers, and reports any unknown columns."""

    def __init__(self, source: Source, place: str, header: list[str]) -> None:
        self._source = source
        self._place = place
        self._names = names = [_heading(cell) for cell in header]
        for column in _COLUMNS:
            if names.count(column) > 1:
                raise BadInput(f"In {source.title}, {place} has two {column} columns. Rename one.")
        self._accounted_for = {index for index, name in enumerate(names) if name}
        self.url_index = names.index("url")
        for index, name in enumerate(names):
            if name and name not in _COLUMNS:
                self._ignore(index, unwrapped(header[index]))

    def add(self, place: str, cells: list[str], delimiter: str = "") -> None:
        """Add one row's server to the list that is being read, or record why the row cannot be used.

        If the cells were split at a `delimiter`, a row with more cells than the header is refused, because
        its values may have slipped into the wrong columns.
        """
        width = len(self._names)
        row = dict(zip(self._names, cells, strict=False))
        url = row.get("url", "")
        if not any(cells) or ("/" not in url and _heading(url) == "url"):
            return
        if delimiter and any(cells[width:]):
            problem = f"it has more cells than the header: quote or escape a cell that holds {delimiter!r}"
            self._source.refuse(place, url, problem)
        elif not url:
            self._source.note(place, "it has no URL: fill in its url cell, or delete the row")
        else:
            self._add(place, url, row)
            if len(cells) > width or "" in self._names:
                self._ignore_unheaded(cells)

    def _add(self, place: str, url: str, row: dict[str, str]) -> None:
        variables = os.environ if self._source.kind == "file" else None
        cells = {column: row.get(column, "") for column in ACCESS_COLUMNS}
        try:
            access = read_access(cells, variables) if any(cells.values()) else None
        except BadInput as error:
            self._source.refuse(place, url, str(error))
        else:
            plain = (row.get(column, "") for column in _PLAIN_COLUMNS)
            watch = {column: row.get(column, "") for column in WATCH_COLUMNS}
            self._source.add_pasted(place, url, *plain, access=access, **watch)

    def _ignore_unheaded(self, cells: list[str]) -> None:
        for index, cell in enumerate(cells):
            if cell and index not in self._accounted_for:
                self._accounted_for.add(index)
                self._ignore(index, "")

    def _ignore(self, index: int, heading: str) -> None:
        """Tell the user that a column is ignored, and suggest a known column with a similar name."""
        shown = f'"{printable(heading)}"' if _is_words(heading) else str(index + 1)
        missing = [column for column in _COLUMNS if column not in self._names]
        words = re.findall("[a-z]+", heading[:_LONGEST_HEADING].lower())
        near = [match for word in words for match in get_close_matches(word, missing, 1, _NEAR)]
        hint = f' Did you mean "{near[0]}"?' if near else "" if heading else " It has no heading."
        self._source.notify(f"{self._place}: column {shown} is ignored.{hint}")


def _heading(cell: str) -> str:
    """Return a heading as a column's name, so that "Slower than" stands for `slower_than`."""
    return re.sub(r"(?<=\w)[\s-]+(?=\w)", "_", unwrapped(cell).lower())


def _is_words(heading: str) -> bool:
    """Return whether a heading reads as ordinary words.

    Any other heading may be a secret, and is not shown.
    """
    short = 0 < len(heading) <= _LONGEST_HEADING
    return short and not _UNLIKE_WORDS.search(heading) and not secrets_in(f"?x={heading}")
