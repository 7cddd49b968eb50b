import gzip
import io
import subprocess
import sys
import zipfile
from datetime import date

import openpyxl
import pytest

from dispatcher.catalog.files import reading as files
from dispatcher.catalog.sources.source import Entry
from muster_core.errors import BadInput

A, B, C = (f"https://{name}.test/mcp" for name in "abc")
SHEET = "xl/worksheets/sheet1.xml"


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for cells in rows:
            sheet.append(cells)
    return book


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(book):
    with zipfile.ZipFile(io.BytesIO(saved(book))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_workbook_reads_like_a_clean_table_whatever_its_name(read, pack):
    rows = [
        ["Our servers"],
        [],
        [None, "Name", " URL ", "Tier"],
        [None, "Café 東京", f"{A}\xa0", "Slow"],
        [],
        ["# paused", "x", C],
        [None, 2048, B],
        [None, 1.5, B],
        [None, date(2026, 5, 1), B, None, "a note at the side"],
        [None, "bad", f"{C}."],
    ]
    source = read(pack(saved(workbook(Servers=rows))), "servers.txt")
    assert source.entries == [
        Entry(A, "Café 東京", "slow"),
        *(Entry(B, name) for name in ["2048", "1.5", "2026-05-01"]),
    ]
    assert source.notices == ["sheet Servers, row 3: column 5 is ignored. It has no heading."]
    assert [problem.partition(":")[0] for problem in source.problems] == ["sheet Servers, row 10"]


def test_each_visible_sheet_with_a_url_column_is_read_and_the_others_are_named(read):
    book = workbook(
        Notes=[[C]], EU=[["url"], [A]], Empty=[], US=[["name", "url"], ["b", B]], Old=[["url"], [C]]
    )
    book["Old"].sheet_state = "hidden"
    source = read(saved(book))
    assert (source.entries, source.problems) == ([Entry(A), Entry(B, "b")], [])
    assert source.notices == [
        "sheet Notes: the sheet is ignored. It has no url column.",
        "sheet Old: the sheet is ignored. It is hidden.",
    ]


def test_a_column_of_urls_needs_no_header(read):
    book = workbook(Notes=[["Ask Ann"]], List=[[None, A], [], [None, "Bee"]])
    book["List"]["B3"].hyperlink = B
    source = read(saved(book))
    assert (list(source.urls), source.problems) == ([A, B], [])


def test_a_link_gives_the_url_unless_the_cell_shows_one(read):
    book = workbook(S=[["name", "url"], ["a", "Open"], ["b", B], ["c", f'=HYPERLINK("{C}", "Open")']])
    book["S"]["A2"].hyperlink = "https://docs.test/"
    book["S"]["B2"].hyperlink = A
    book["S"]["B3"].hyperlink = "https://before-the-edit.test/"
    assert read(saved(book)).entries == [Entry(A, "a"), Entry(B, "b"), Entry(C, "c")]


def test_rows_beyond_a_sheets_declared_size_are_read(read):
    parts = parts_of(workbook(S=[["url"], [A], [B]]))
    assert b'ref="A1:A3"' in parts[SHEET]
    assert list(read(zipped(parts | {SHEET: parts[SHEET].replace(b"A1:A3", b"A1")})).urls) == [A, B]


def test_a_workbook_that_could_be_misread_is_refused(read):
    book = workbook(One=[["url"], [A], [B]], Two=[["url"], [C]])
    parts = parts_of(book)
    for content, message in [
        (saved(book)[:-99], "damaged or cut short"),
        (zipped(parts | {SHEET: parts[SHEET][:-150]}), "damaged or cut short"),
        (zipped({name: part for name, part in parts.items() if name != SHEET}), "damaged or cut short"),
        (zipped({"servers.csv": A}), "zip archive, but no .xlsx workbook"),
        (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504), "such as .xls, or has a password. Save it as .xlsx"),
        (saved(workbook(S=[["name", "address"], ["a", A]])), "none is headed url"),
    ]:
        with pytest.raises(BadInput, match=message):
            read(content)


def test_the_limits_hold_for_what_is_zipped(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    monkeypatch.setattr(files, "MAX_LINES", 3)
    book = workbook(One=[["url"], [A]], Two=[["url"], [B]])
    with pytest.raises(BadInput, match="more than 1 MiB"):
        read(zipped(parts_of(book) | {SHEET: b" " * 2**20}))
    with pytest.raises(BadInput, match="too many rows"):
        read(saved(book))


def test_the_command_starts_without_the_readers_libraries():
    code = "import sys, muster.commands.targets; print({'openpyxl', 'chardet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
