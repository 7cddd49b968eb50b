import subprocess
import sys

import click
from click.testing import CliRunner

from muster.cli import main


def test_the_help_lists_each_command_with_its_own_summary():
    context = click.Context(main)
    loaded = click.Group(
        commands={name: main.get_command(context, name) for name in main.list_commands(context)}
    )
    listed, expected = (CliRunner().invoke(group, "--help").output for group in (main, loaded))
    assert listed.partition("Commands:")[2] == expected.partition("Commands:")[2] != ""


def test_the_help_loads_no_role():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "muster", "--help"], capture_output=True, text=True
    )
    assert "dispatcher" in done.stdout and "click" in done.stderr
    assert not any(library in done.stderr for library in ("httpx", "celery", "numpy", "clickhouse_connect"))
