"""The `muster` command. A subcommand's module is imported only when it runs, so that `check` starts fast."""

import ast
import errno
import functools
import importlib.util
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from muster import commands
from muster_core import __version__
from muster_core.errors import MusterError
from muster_core.runtime import settings

Command = Callable[..., Any]


def with_settings(*shown: str) -> Callable[[Command], Command]:
    """Accept every setting as a flag, list `shown` in the help, and pass the settings as first argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> Any:
            return command(settings.load(click.get_current_context().meta.get("flags", {})), **arguments)

        return _setting_flags(shown)(run)

    return decorate


def _setting_flags(shown: tuple[str, ...]) -> Callable[[Command], Command]:
    def remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault("flags", {})[option.name] = value

    def decorate(command: Command) -> Command:
        for name in reversed(settings.FIELDS):
            command = click.option(
                settings.flag(name),
                metavar="VALUE",
                help=settings.describe(name),
                hidden=name not in shown,
                expose_value=False,
                callback=remember,
            )(command)
        return command

    return decorate


def _left_out(name: str, cause: str) -> click.Command:
    """A worker's image has only the libraries of `worker` and `check`."""

    def refuse() -> None:
        raise MusterError(f"{cause} Run `muster {name}` at the centre, or install Muster whole.")

    any_arguments = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, any_arguments, refuse, help=cause)


def _modules() -> dict[str, str]:
    """By command. A module named for a Python keyword ends in an underscore."""
    found = pkgutil.walk_packages(commands.__path__, f"{commands.__name__}.")
    return {name.rpartition(".")[2].removesuffix("_"): name for _, name, is_folder in found if not is_folder}


def _outline(name: str, module: str) -> click.Command:
    """The command with only its help, read from the source: importing them all takes most of a second."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    source = ast.parse(Path(spec.origin).read_bytes())
    (function,) = (one for one in source.body if isinstance(one, ast.FunctionDef) and one.name == "command")
    return click.Command(name, help=ast.get_docstring(function))


class _Muster(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        click.Group(commands=[_outline(*each) for each in _modules().items()]).format_commands(ctx, formatter)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (module := _modules().get(cmd_name)):
            return None
        try:
            command: click.Command = importlib.import_module(module).command
        except ModuleNotFoundError as error:
            return _left_out(cmd_name, f"Not in this install, which lacks {error.name}.")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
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

    Each setting is a flag, a MUSTER_* variable or a line of muster.toml, in that order.
    """
