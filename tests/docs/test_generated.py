"""Checks that the reference tables which `make docs` writes agree with the code."""

import shutil

import pytest
from markdown_it import MarkdownIt

from scripts.reference_tables import REFERENCE, outdated_pages, table


def test_the_generated_tables_are_up_to_date(store):
    outdated = [path.name for path in outdated_pages(store)]
    assert not outdated, f"The tables in {', '.join(outdated)} differ from the code. Run `make docs`."


def test_an_edited_table_is_restored_and_a_missing_table_is_an_error(store, tmp_path):
    folder = shutil.copytree(REFERENCE, tmp_path / "reference")
    page = folder / "settings.md"
    original = page.read_text(encoding="utf-8")
    page.write_text(original.replace("| `1800` |", "| `60` |") + "\nMore prose.\n", encoding="utf-8")
    assert outdated_pages(store, folder)[page] == original + "\nMore prose.\n"
    page.unlink()
    with pytest.raises(LookupError, match="these tables: settings"):
        outdated_pages(store, folder)


def test_a_cell_shows_its_text_as_it_is_written():
    page = MarkdownIt("commonmark").enable("table").render(table(["Text"], [["*a* | <b>\nand `c*|<d>`"]]))
    assert "<td>*a* | &lt;b&gt; and <code>c*|&lt;d&gt;</code></td>" in page
