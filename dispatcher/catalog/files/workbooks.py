"""Reads a list of servers from an Excel workbook.

Every visible sheet with a `url` column is read as a table. If no sheet has that column, the visible sheets
that contain URLs are read as plain lists.
"""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

from dispatcher.catalog.files.lines import read_list
from dispatcher.catalog.files.pasted import URL, unwrapped
from dispatcher.catalog.files.tables import PADDING, TOP_LINES, Table, is_header
from dispatcher.catalog.sources.source import Source
from muster_core.errors import BadInput
from muster_core.text import printable

_LINK_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)


class _Sheet(NamedTuple):
    place: str
    visible: bool
    rows: list[list[str]]
    links: dict[tuple[int, int], str]
    """The target of each hyperlink, by row number and column index."""

    def followed(self, number: int, index: int) -> list[str]:
        """Return row `number`, with the cell at `index` replaced by the target of its hyperlink.

        A cell that shows a URL is left alone, because Excel keeps the old target when the text is edited.
        """
        cells = self.rows[number - 1]
        if (target := self.links.get((number, index))) and not URL.search("".join(cells[index : index + 1])):
            return [*(cells + [""] * index)[:index], target, *cells[index + 1 :]]
        return cells


def read_workbook(source: Source, content: bytes, max_bytes: int, max_rows: int) -> None:
    try:
        # The library warns of each feature that it would lose in saving.
        with warnings.catch_warnings(action="ignore"):
            _check_archive(source, content, max_bytes)
            sheets = _load(source, content, max_rows)
    except (BadInput, MemoryError):
        raise
    except Exception:
        # openpyxl has no exception of its own for a damaged file, so any error of its zip or XML reader may
        # come.
        raise BadInput(f"Cannot open {source.title}: it is damaged or cut short. Save it again.") from None
    headers = [_header_row(sheet) if sheet.visible else 0 for sheet in sheets]
    for sheet, header in zip(sheets, headers, strict=True):
        if header:
            _read_table(source, sheet, header)
        elif sheet.visible and not any(headers) and (lines := _as_list(sheet)):
            read_list(source, lines, unit=f"{sheet.place}, row")
        elif any(map(any, sheet.rows)) or not sheet.visible:
            why = "It has no url column" if sheet.visible else "It is hidden"
            source.notify(f"{sheet.place}: the sheet is ignored. {why}.")


def _header_row(sheet: _Sheet) -> int:
    return next((number for number, cells in enumerate(sheet.rows[:TOP_LINES], 1) if is_header(cells)), 0)


def _read_table(source: Source, sheet: _Sheet, header: int) -> None:
    table = Table(source, f"{sheet.place}, row {header}", sheet.rows[header - 1])
    for number, cells in enumerate(sheet.rows, 1):
        place = f"{sheet.place}, row {number}"
        if number < header and any(URL.match(unwrapped(cell)) for cell in cells):
            source.note(place, "it stands above the header: move it below")
        elif number > header and not _is_comment(cells):
            table.add(place, sheet.followed(number, table.url_index))


def _is_comment(cells: list[str]) -> bool:
    """Return whether the row starts with "#" and then a space or a URL. A name such as `#1` is no comment."""
    return bool(cells and re.match(r"#(?: |https?://)", cells[0]))


def _as_list(sheet: _Sheet) -> list[str]:
    """Return the sheet's rows as lines of text, or an empty list if the sheet holds no URL."""
    lines = [
        "\t".join(sheet.followed(number, max(len(cells) - 1, 0)))
        for number, cells in enumerate(sheet.rows, 1)
    ]
    return lines if any(map(URL.search, lines)) else []


def _check_archive(source: Source, content: bytes, max_bytes: int) -> None:
    """Raise `BadInput` if the zip archive is not a workbook, or is too large when unpacked.

    The declared sizes can be trusted, because `zipfile` never unpacks a part beyond the size that it
    declares.
    """
    with ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
    if sum(part.file_size for part in parts) > max_bytes:
        raise BadInput(
            f"There is more than {max_bytes >> 20} MiB in {source.title}, unpacked. "
            "Split it into several files, or save it as CSV."
        )
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", part.filename) for part in parts):
        raise BadInput(
            f"{source.title} is a zip archive, but no .xlsx workbook. Unpack it, or save it as .xlsx or CSV."
        )


def _load(source: Source, content: bytes, max_rows: int) -> list[_Sheet]:
    reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    sheets = []
    with reader.archive:
        reader.read()
        for entry, part in reader.parser.find_sheets():
            place = f"sheet {printable(entry.name[:31])}"
            if entry.state != "visible":
                sheets.append(_Sheet(place, False, [], {}))
            elif "chartsheet" not in part.Type:
                sheet = reader.wb[entry.name]
                # Some programs declare too small a size, and the rows beyond it would be lost.
                sheet.reset_dimensions()
                rows = [_texts(values) for values in islice(sheet.values, max_rows + 1)]
                if (max_rows := max_rows - len(rows)) < 0:
                    raise BadInput(f"There are too many rows in {source.title}. Split it into several files.")
                sheets.append(_Sheet(place, True, rows, dict(_links(reader.archive, part.target))))
    return sheets


def _texts(values: tuple[Any, ...]) -> list[str]:
    cells = [_text(value) for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _text(value: object) -> str:
    """Return a cell's value as Excel would write it to CSV, except that dates are in ISO format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).replace("_x000D_", "").strip(PADDING)


def _links(archive: ZipFile, path: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Yield the position and the target of each hyperlink in the sheet at `path`.

    The XML is read directly, because openpyxl omits links in its streaming mode and needs gigabytes
    otherwise.
    """
    xml = archive.read(path)
    if b"hyperlink" not in xml and b"HYPERLINK" not in xml:
        return
    related = get_dependents(archive, rels) if (rels := get_rels_path(path)) in archive.namelist() else []
    targets = {relation.id: relation.Target for relation in related}
    for _, element in iterparse(io.BytesIO(xml)):
        tag, cells, target = element.tag.removeprefix(f"{{{SHEET_MAIN_NS}}}"), None, ""
        if tag == "hyperlink":
            cells, target = element.get("ref"), targets.get(element.get(f"{{{REL_NS}}}id"), "")
        elif tag == "c" and (formula := _LINK_FORMULA.match(element.findtext(f"{{{SHEET_MAIN_NS}}}f", ""))):
            cells, target = element.get("r"), formula[1]
        elif tag == "row":
            element.clear()
        if cells and URL.match(target):
            column, row, _, _ = range_boundaries(cells)
            if column and row:
                yield (row, column - 1), target
