"""Defines a report's sections, and prints them for a terminal or as Markdown with others' text escaped."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import click
from rich.cells import cell_len

from muster_core.text import printable

_WIDTH = 100
_LABEL_WIDTH = 11
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#@$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


@dataclass
class Section:
    """Holds one part of a report: a title, an optional table and some notes.

    A header that starts with `>` marks a column of numbers, which is aligned to the right.
    """

    title: str
    headers: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: int = 0
    see: str = "muster report --all"
    """This tells the operator where to find the rows that are left out."""


def as_text(sections: Iterable[Section]) -> str:
    blocks = []
    for section in sections:
        lines = [click.style(section.title, bold=True), *(f"  {line}" for line in _aligned(section))]
        rest = [f"And {section.left_out:,} more: see {section.see}."] * bool(section.left_out)
        for note in section.notes + rest:
            lines += textwrap.wrap(
                printable(note), _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
            )
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def as_markdown(sections: Iterable[Section]) -> str:
    blocks: list[str] = []
    for section in sections:
        blocks.append(f"{'##' if blocks else '#'} {section.title}")
        if section.rows:
            table = [
                [header.removeprefix(">") for header in section.headers],
                ["--:" if header.startswith(">") else "---" for header in section.headers],
                *([_escaped(cell) for cell in row] for row in section.rows),
            ]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in table))
        if section.left_out:
            blocks.append(f"Not shown: {section.left_out:,} more.")
        blocks += map(_escaped, section.notes)
    return "\n\n".join(blocks)


def _aligned(section: Section) -> Iterator[str]:
    if not section.rows:
        return
    table = [[header.removeprefix(">") for header in section.headers]]
    table += [[printable(cell) for cell in row] for row in section.rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    widths[0] = max(widths[0], _LABEL_WIDTH)
    for row in table:
        cells = []
        for cell, width, header in zip(row, widths, section.headers, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if header.startswith(">") else cell + padding)
        yield "  ".join(cells).rstrip()


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
