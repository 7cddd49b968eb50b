"""Prints data on standard output, as a table with aligned columns or as JSON."""

import json
from collections.abc import Sequence

import click
import msgspec

from muster_core.text import printable


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def print_json(value: object) -> None:
    # The standard library's encoder escapes every character that a terminal might act on.
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))
