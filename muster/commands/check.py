"""Defines `muster check` and its flags. The package `muster.check` does the work."""

import atexit
import gc
from typing import Any

import click

from muster.cli import Command, with_settings
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


class _Check(click.Command):
    """Parses the arguments of `muster check`, which may end with a server's own command line."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Set aside the words after -- as the server's command, unless they are a single URL."""
        end = args.index("--") if "--" in args else len(args)
        words = args[end + 1 :]
        is_url = len(words) == 1 and words[0].lower().startswith(("http://", "https://"))
        ctx.meta["words"] = [] if is_url else words
        return super().parse_args(ctx, args if is_url else args[:end])


def with_login_flags(command: Command) -> Command:
    """Add the flags that choose a sign-in's OAuth client and scope, which `muster login` has too."""
    flags = [
        click.option(
            "--client-id",
            metavar="ID",
            help="Log in as this registered OAuth client. Put its secret, if any, in MCP_CLIENT_SECRET.",
        ),
        click.option(
            "--client-metadata-url",
            metavar="URL",
            help="Log in with the client ID metadata document at this URL.",
        ),
        click.option(
            "--callback-port",
            type=click.IntRange(1, 65535),
            help="Have the browser return to http://127.0.0.1:PORT/callback after the login.",
        ),
        click.option(
            "--scope",
            metavar="SCOPES",
            help="Ask for these scopes at the login, in place of those that the server names.",
        ),
    ]
    for flag in reversed(flags):
        command = flag(command)
    return command


# Extra arguments are refused below and not by click, whose error would print them. After an unquoted
# --header, one of them may be a secret.
@click.command("check", cls=_Check, context_settings={"allow_extra_args": True})
@click.argument("target", required=False, metavar="URL | FILE | -- COMMAND...")
@click.option(
    "--header",
    "-H",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this header, such as a key for the server's login. Its value is never shown. "
    "Repeat the flag for more headers.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show each request and reply, and every list in full.")
@click.option(
    "--conformance",
    is_flag=True,
    help="Also test how the server handles wrong requests. Use this only on a server that you own.",
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@click.option("--strict", is_flag=True, help="Exit with 1 on any warning.")
@click.option("--expect-tools", metavar="HASH", help="Exit with 1 unless the tool list has this hash.")
@click.option(
    "--baseline",
    metavar="FILE",
    help="List the changes to the tools since this saved --json result. Exit with 1 if one breaks callers.",
)
@click.option("--junit", metavar="FILE", help="Also write the result to this file as JUnit XML, for CI.")
@click.option("--call", metavar="NAME", help="Call this tool once, and compare its result with its schema.")
@click.option("--arguments", metavar="JSON", help="The arguments for --call, as a JSON object.")
@click.option(
    "--exercise",
    is_flag=True,
    help="Also read the resources, get the prompts, and call read-only tools with invalid arguments.",
)
@click.option("--login", is_flag=True, help="Sign in through the browser. The token is not stored.")
@with_login_flags
@click.option("--server", metavar="NAME", help="Check only this server of the FILE, with the full report.")
@click.option(
    "--run-commands",
    is_flag=True,
    help="Run the local commands in the FILE. Use this only if you trust the file.",
)
@with_settings("check_timeout", "allow_networks", "ca_file")
def command(settings: Settings, target: str | None, **flags: Any) -> None:
    """Check a server, and say what is wrong and how to fix it.

    Give the server's URL, or the COMMAND of a stdio server after --. To check several servers, give a FILE
    with a list of URLs or an MCP client's config.

    The exit code is 0 if the server is up or needs a login. It is 1 if the server is down, cannot be used,
    refuses your credentials or fails a test that you asked for. It is 2 for wrong usage, and 3 if nothing
    could be measured.
    """
    # Garbage collection finds nothing while modules load or at exit, and skipping it there saves about a
    # tenth of the start-up time.
    atexit.register(gc.freeze)
    gc.disable()
    from muster.check.command_line import parse_options, run

    gc.enable()
    context = click.get_current_context()
    if context.args or (target is None) == (not context.meta["words"]):
        raise BadInput(
            "Give one URL, one file, or a command after --. Put each --header in quotes: 'Name: value'."
        )
    raise SystemExit(run(settings, target, context.meta["words"], parse_options(**flags)))
