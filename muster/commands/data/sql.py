"""Defines `muster sql`, which runs a read-only query on the store."""

import re
import sys

import click

from muster.cli import with_settings
from muster.local.services import open_reader
from muster_core.runtime.settings import Settings
from muster_core.text import printable


@click.command("sql")
@click.argument("query")
@click.option(
    "--format",
    "output_format",
    help="A ClickHouse output format, such as CSVWithNames, JSONEachRow or Parquet. "
    "By default a table on a terminal, and otherwise tab-separated with a header.",
)
@with_settings("clickhouse_url", "clickhouse_read_url")
def command(settings: Settings, query: str, output_format: str | None) -> None:
    """Run a read-only SQL QUERY, or `-` to read it from standard input."""
    terminal = sys.stdout.isatty()
    options = {
        "default_format": output_format or ("PrettyCompact" if terminal else "TabSeparatedWithNames"),
        "output_format_pretty_color": 0,
        "output_format_pretty_row_numbers": 0,
        "date_time_output_format": "iso",
    }
    with open_reader(settings) as store:
        chunks = store.read_only(sys.stdin.read() if query == "-" else query, options)
        if terminal:
            text = b"".join(chunks).decode(errors="replace")
            click.echo(re.sub(r"[^\t\r\n]+|\r(?!\n)", lambda part: printable(part[0]), text), nl=False)
        else:
            sys.stdout.buffer.writelines(chunks)
