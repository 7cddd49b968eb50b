"""Turns the command line into a check of a URL, a command or a file, and prints the result."""

import asyncio
import json
import os
import re
import signal
from collections.abc import Coroutine
from typing import Any, NamedTuple, TypeVar

import click
import msgspec
import uvloop

from muster.check.examining import examine
from muster.check.extras_text import sections
from muster.check.options import CheckOptions, LoginOptions, ToolCall, headers_for
from muster.check.report import Report
from muster.check.text import describe
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import basic_credentials
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from workers.probe import OwnerHeaders

T = TypeVar("T")

_FLAGS = {"headers": "--header"}
_OF_A_LOGIN = ("client_id", "client_metadata_url", "callback_port", "scope")
_OF_A_URL = ("headers", "login", "conformance")
_OF_A_FILE = ("server", "run_commands")


class Asked(NamedTuple):
    """The command's options, as they were typed."""

    headers: tuple[str, ...]
    verbose: bool
    conformance: bool
    as_json: bool
    strict: bool
    expect_tools: str | None
    call: str | None
    arguments: str | None
    exercise: bool
    login: bool
    client_id: str | None
    client_metadata_url: str | None
    callback_port: int | None
    scope: str | None
    server: str | None
    run_commands: bool

    def refuse(self, names: tuple[str, ...], why: str) -> None:
        for name in names:
            if getattr(self, name):
                raise BadInput(f"{_FLAGS.get(name, '--' + name.replace('_', '-'))} {why}.")


def run(settings: Settings, target: str | None, words: list[str], asked: Asked) -> int:
    """Returns the exit code. Only what a URL needs is imported beforehand."""
    options = _options(asked)
    if words:
        from muster.check.stdio.examining import examine_program
        from muster.check.stdio.process import Program

        asked.refuse(_OF_A_URL + _OF_A_FILE, "is not for a command")
        return _print(_run(examine_program(settings, Program(words, {}), options)), asked)
    assert target is not None
    if target == "-" or os.path.exists(target):  # noqa: PTH110 (Path's raises for a long name)
        return _file(settings, target, options, asked)
    if "://" not in target and re.fullmatch(r"[\w./~ -]+\.(jsonc?|toml|txt|csv|tsv|md|xlsx)", target):
        raise BadInput(f"There is no file {target}.")
    asked.refuse(_OF_A_FILE, "is only for a file")
    return _url(settings, target, list(asked.headers), options, asked)


def _url(settings: Settings, url: str, headers: list[str], options: CheckOptions, asked: Asked) -> int:
    try:
        url = normalise(url)
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None
    options = options._replace(owner=headers_for(url, headers))
    if not asked.login:
        return _print(_run(examine(settings, url, options)), asked)
    if options.owner.has("authorization") or basic_credentials(url) or options.listed:
        raise BadInput("--login gets its own token. Give no other login, and no health check.")
    from muster.check.login.signing_in import examine_signed_in

    secret = os.environ.get("MCP_CLIENT_SECRET") if asked.client_id else None
    login = LoginOptions(
        asked.client_id, secret, asked.client_metadata_url, asked.callback_port or 0, asked.scope
    )
    return _print(_run(examine_signed_in(settings, url, options, login)), asked)


def _file(settings: Settings, given: str, options: CheckOptions, asked: Asked) -> int:
    from dispatcher.catalog.files.client_configs import RemoteServer, UnusableServer
    from muster.check import files, many
    from muster.check.stdio.examining import examine_program
    from muster.terminal.table import print_table

    servers, desktop = files.servers_in(given), files.is_for_desktop(given)
    if asked.server is None:
        one = (*_OF_A_URL, "call", "expect_tools", "verbose")
        asked.refuse(one, "is for one server: name it with --server")
        rows = _run(many.Many(settings, options, asked.run_commands, desktop).check(servers))
        if asked.as_json:
            _print_json({"servers": [row.fields() for row in rows], "exit_code": many.exit_code(rows)})
        else:
            marks = {0: "ok", 1: "FAIL", 3: "?"}
            print_table(
                ("", "NAME", "OUTCOME", "SERVER", ""),
                [
                    (
                        "-" if r.outcome == "skipped" else marks[r.exit_code],
                        r.name,
                        r.outcome,
                        r.place[:80],
                        r.words,
                    )
                    for r in rows
                ],
            )
        return many.exit_code(rows)

    server = files.pick(servers, asked.server)
    if isinstance(server, UnusableServer):
        raise BadInput(f"Cannot check that server: {server.problem}.")
    if isinstance(server, RemoteServer):
        options = options._replace(listed=files.login_of(server))
        return _url(settings, server.url, [*files.header_lines(server), *asked.headers], options, asked)
    asked.refuse(_OF_A_URL, "is not for a command")
    if not asked.run_commands:
        raise BadInput("That server is a local command. Add --run-commands if you trust the file.")
    return _print(_run(examine_program(settings, many.program_of(server), options, desktop)), asked)


def _options(asked: Asked) -> CheckOptions:
    expected = asked.expect_tools and asked.expect_tools.strip().lower()
    if expected is not None and not re.fullmatch(r"[0-9a-f]{32}", expected):
        raise BadInput("--expect-tools takes the 32 hex digits that muster check prints as the tool hash.")
    if not asked.login:
        asked.refuse(_OF_A_LOGIN, "needs --login")
    if asked.client_metadata_url and not re.fullmatch(r"https://[^/\s]+/\S+", asked.client_metadata_url):
        raise BadInput("--client-metadata-url takes an https URL with a path.")
    call = None
    if asked.call is None:
        asked.refuse(("arguments",), "needs --call")
    else:
        try:
            text = "{}" if asked.arguments is None else asked.arguments
            call = ToolCall(asked.call, msgspec.json.decode(text, type=dict[str, Any]))
        except (ValueError, RecursionError) as error:
            raise BadInput(f"""--arguments takes a JSON object, such as '{{"a": 1}}': {error}.""") from None
    return CheckOptions(
        OwnerHeaders([]), asked.verbose, asked.conformance, asked.strict, expected, call, asked.exercise
    )


def _run(work: Coroutine[Any, Any, T]) -> T:
    """SIGTERM and SIGHUP cancel the work as Ctrl-C does, so that it ends its sessions and processes."""

    async def until_stopped() -> T:
        task = asyncio.ensure_future(work)
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        loop = task.get_loop()
        before = {
            number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
            for number in numbers
            if signal.getsignal(number) != signal.SIG_IGN
        }
        try:
            return await task
        except asyncio.CancelledError:
            raise click.Abort from None
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    return uvloop.run(until_stopped())


def _print(report: Report, asked: Asked) -> int:
    if asked.as_json:
        _print_json(report.fields())
    else:
        click.echo(describe(report.check, report.explanation, asked.verbose, sections(report, asked.verbose)))
    return report.explanation.exit_code


def _print_json(fields: dict[str, Any]) -> None:
    # In ASCII, since JSON may otherwise hold characters that a terminal acts on.
    click.echo(msgspec.json.format(json.dumps(fields)))
