"""Defines the `muster` command and finds its subcommands.

A subcommand's module is imported only when that subcommand runs, so that `muster check` starts fast.
"""

import errno
import functools
import importlib
from collections.abc import Callable
from typing import Any

import click

from muster.installs import LIGHT_COMMANDS, NeedsFullInstall, is_light, naming_what_is_missing
from muster_core import __version__
from muster_core.errors import MusterError
from muster_core.runtime import configuration, settings

Command = Callable[..., Any]

# Each command's module under muster.commands, and its line in `muster --help`. The lines are kept here
# because importing every command to ask for its summary takes most of a second.
COMMANDS = {
    "analytics": ("roles.analytics", "Keep the figures and the export up to date."),
    "analyze": ("data.analyze", "Bring the figures up to date once."),
    "backup": ("data.backup", "Write all of Muster's data to one file, even while it runs."),
    "check": ("check", "Check a server, and say what is wrong and how to fix it."),
    "connection": ("data.connection", "Print a read-only address of the database."),
    "demo": ("demo", "Try Muster against 200 made-up servers on this machine."),
    "dispatcher": ("roles.dispatcher", "Plan the checks and hand them to the workers."),
    "export": ("data.export", "Write the figures and checks as CSV and Parquet files."),
    "exporter": ("exporter", "Check servers for Prometheus, as blackbox_exporter does."),
    "gateway": ("roles.gateway", "Let regions join this centre with their tokens."),
    "import": ("data.import_", "Load an export, or checks in JSON Lines."),
    "login": ("login", "Sign in to a listed server in a browser, for its checks."),
    "maintenance": ("maintenance", "Plan a time in which a server may be down and nobody is told."),
    "migrate": ("data.migrate", "Create or upgrade the database's tables."),
    "notify": ("notify", "Send a trial message to each destination of messages."),
    "recheck": ("recheck", "Check one URL from every region now."),
    "regions": ("regions", "Add, list or retire the places that checks are made from."),
    "report": ("data.report", "Show the servers' uptime and which protocol they speak."),
    "restore": ("data.restore", "Replace Muster's data with that of a backup."),
    "rounds": ("data.rounds", "See which checks were left out of the figures, and why."),
    "scan": ("scan", "Check each server of a list once, and print a report."),
    "serve": ("roles.serve", "Run the status site."),
    "sql": ("data.sql", "Run a read-only SQL query on the data."),
    "status": ("status", "Show whether Muster itself is working properly."),
    "submissions": ("submissions", "Accept or reject the URLs that visitors have submitted."),
    "targets": ("targets", "Add, list or remove the servers that are checked."),
    "up": ("up", "Keep checking a list of servers from this machine."),
    "watch": ("watch", "Tell you within a minute when one of your servers breaks."),
    "worker": ("roles.worker", "Make the checks of one region."),
}


def with_settings(*shown: str) -> Callable[[Command], Command]:
    """Make a command accept every setting as a flag, and pass it the loaded settings as its first argument.

    Only the settings named in `shown` appear in the command's help.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            return command(configuration.load(click.get_current_context().meta.get("flags", {})), **arguments)

        return _setting_flags(shown)(run)

    return decorate


def _setting_flags(shown: tuple[str, ...]) -> Callable[[Command], Command]:
    """Return a decorator that adds a flag for each setting, and keeps the values in click's context."""

    def remember(
        context: click.Context, option: click.Parameter, value: str | tuple[str, ...] | None
    ) -> None:
        if isinstance(value, tuple):
            value = "\n".join(value) if value else None
        if value is not None:
            context.meta.setdefault("flags", {})[option.name] = value

    def decorate(command: Command) -> Command:
        for name in reversed(settings.FIELDS):
            command = click.option(
                settings.flag(name),
                metavar="VALUE",
                help=settings.describe(name),
                multiple=name in settings.REPEATABLE,
                hidden=name not in shown,
                expose_value=False,
                callback=remember,
            )(command)
        return command

    return decorate


def _left_out(name: str) -> click.Command:
    """Return a stand-in for a command that the light install lacks, which only says how to get it."""

    def refuse() -> None:
        raise NeedsFullInstall(f"`muster {name}`")

    any_arguments = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, any_arguments, refuse, add_help_option=False)


class _Muster(click.Group):
    """Loads subcommands on demand, and prints expected errors as one line without a traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = LIGHT_COMMANDS if is_light() else tuple(COMMANDS)
        with formatter.section("Commands"):
            formatter.write_dl([(name, COMMANDS[name][1]) for name in names])
        if others := [name for name in COMMANDS if name not in names]:
            with formatter.section("Commands that need the full install"):
                formatter.write_text(", ".join(others))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name not in LIGHT_COMMANDS and is_light():
            return _left_out(cmd_name)
        command: click.Command = importlib.import_module(f"muster.commands.{COMMANDS[cmd_name][0]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with naming_what_is_missing():
                return super().invoke(ctx)
        except MusterError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_code)
        except OSError as error:
            if not error.filename and error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            click.echo(f"Error: Cannot use {error.filename or 'the disk'}: {error.strerror}.", err=True)
            ctx.exit(1)


@click.group(cls=_Muster, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="muster")
@_setting_flags(("home",))
def main() -> None:
    """Measure the uptime and protocol adoption of remote MCP servers.

    You can give each setting as a flag, as a MUSTER_* environment variable or in muster.toml. A flag
    overrides a variable, and a variable overrides the file.
    """
