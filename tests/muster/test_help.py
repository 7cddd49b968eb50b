import pkgutil
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from muster import commands
from muster.cli import COMMANDS, main


def test_the_table_of_commands_names_every_command_module():
    found = pkgutil.walk_packages(commands.__path__, "muster.commands.")
    modules = {name.removeprefix("muster.commands.") for _, name, is_folder in found if not is_folder}
    assert {module for module, _ in COMMANDS.values()} == modules


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_lists_each_command_on_one_line_and_the_command_loads(name):
    lines = [line.split(maxsplit=1) for line in CliRunner().invoke(main, "--help").output.splitlines()]
    assert [name, COMMANDS[name][1]] in lines
    command = main.get_command(click.Context(main), name)
    assert command.name == name and command.help


def test_the_help_loads_no_role():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "muster", "--help"], capture_output=True, text=True
    )
    assert "dispatcher" in done.stdout and "click" in done.stderr
    assert not any(library in done.stderr for library in ("httpx", "celery", "numpy", "clickhouse_connect"))
