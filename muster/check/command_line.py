"""Turns the arguments of `muster check` into a check of a URL, a command or a file, and prints the result."""

import asyncio
import os
import re
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import click
import msgspec
import uvloop

from muster.check.baseline import read_baseline
from muster.check.examining import examine
from muster.check.extras_text import changes_section, sections
from muster.check.options import CheckOptions, ToolCall, headers_for, login_options
from muster.check.report import Report
from muster.check.text import describe
from muster.terminal.table import print_json, print_table
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import basic_credentials, mask_url
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.text import printable
from workers.probe import OwnerHeaders

T = TypeVar("T")

_LOGIN_FLAGS = ("client_id", "client_metadata_url", "callback_port", "scope")
_URL_FLAGS = ("header", "login", "conformance")
_FILE_FLAGS = ("server", "run_commands")


def run(settings: Settings, target: str | None, words: list[str], options: CheckOptions) -> int:
    """Check the command in `words`, or else the URL or file in `target`, and return the exit code.

    The code for commands, files and logins is imported only when needed, so that checking a URL starts fast.
    """
    if options.junit is not None:
        from muster.check import junit

        junit.prepare(options.junit, [target, click.get_current_context().params["baseline"], *words])
    if words:
        from muster.check.stdio.examining import examine_program
        from muster.check.stdio.process import Program

        _refuse_flags(_URL_FLAGS + _FILE_FLAGS, "cannot be used when you check a command")
        options = _for_one_server(options, "")
        return _print(_run(examine_program(settings, Program(words, {}), options)), options)
    assert target is not None
    if target == "-" or os.path.exists(target):  # noqa: PTH110 (Path's raises for a long name)
        return _file(settings, target, options)
    if "://" not in target and re.fullmatch(r"[\w./~ -]+\.(jsonc?|toml|txt|csv|tsv|md|xlsx)", target):
        raise BadInput(f"There is no file {target}. Check the path, or give a URL.")
    _refuse_flags(_FILE_FLAGS, "can only be used when you check a file")
    return _url(settings, target, [], options)


def _url(settings: Settings, url: str, file_headers: list[str], options: CheckOptions) -> int:
    """Check one URL, signing in first if --login was given. Print the report and return the exit code."""
    try:
        url = normalise(url)
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None
    options = _for_one_server(options, mask_url(url))
    options = options._replace(owner=headers_for(url, [*file_headers, *options.header_lines]))
    if not options.login:
        return _print(_run(examine(settings, url, options)), options)
    if options.owner.has("authorization") or basic_credentials(url) or options.listed:
        raise BadInput(
            "--login cannot be combined with another login or with a list's health check. "
            "Leave out either --login or the other."
        )
    from muster.check.login.signing_in import examine_signed_in

    return _print(_run(examine_signed_in(settings, url, options, options.login)), options)


def _file(settings: Settings, given: str, options: CheckOptions) -> int:
    """Check every server in a file, or only the one that --server names, and return the exit code."""
    from dispatcher.catalog.files.client_configs import RemoteServer, UnusableServer
    from muster.check import file_check, files
    from muster.check.stdio.examining import examine_program

    servers, desktop = files.servers_in(given), files.is_for_desktop(given)
    if options.server is None:
        for_one_server = (*_URL_FLAGS, "call", "expect_tools", "verbose")
        _refuse_flags(for_one_server, "works on one server only. Choose one from the file with --server")
        if options.baseline and not options.baseline.of_a_file:
            raise BadInput(
                "The baseline is about one server. Choose that server with --server, "
                "or save a baseline with `muster check FILE --json`."
            )
        rows = _run(file_check.FileCheck(settings, options, desktop).check(servers))
        if options.as_json:
            print_json({"servers": [row.fields() for row in rows], "exit_code": file_check.exit_code(rows)})
        else:
            print_table(("", "NAME", "OUTCOME", "SERVER", ""), [row.cells() for row in rows])
            for row in rows:
                if row.report and (baseline := row.report.extras.baseline):
                    lines = changes_section(f"Changes in {row.name or row.url}", baseline, verbose=True)
                    click.echo("\n".join(["", *map(printable, lines)]))
        if options.junit:
            from muster.check import junit

            junit.write(options.junit, file_check.suites(rows, options))
        return file_check.exit_code(rows)

    server = files.pick(servers, options.server)
    if isinstance(server, UnusableServer):
        raise BadInput(f"Cannot check that server: {server.problem}.")
    if isinstance(server, RemoteServer):
        options = options._replace(listed=files.login_of(server))
        return _url(settings, server.url, files.header_lines(server), options)
    _refuse_flags(_URL_FLAGS, "cannot be used when you check a command")
    if not options.run_commands:
        raise BadInput("That server is a local command. Add --run-commands if you trust the file.")
    options = _for_one_server(options, "")
    return _print(_run(examine_program(settings, file_check.program_of(server), options, desktop)), options)


def _for_one_server(options: CheckOptions, url: str) -> CheckOptions:
    """Pick the baseline's result for the one server that is checked. A command has an empty `url`."""
    return options._replace(saved=options.baseline.only(options.server, url)) if options.baseline else options


def parse_options(
    *,
    header: tuple[str, ...],
    expect_tools: str | None,
    baseline: str | None,
    call: str | None,
    arguments: str | None,
    login: bool,
    client_id: str | None,
    client_metadata_url: str | None,
    callback_port: int | None,
    scope: str | None,
    **as_typed: Any,
) -> CheckOptions:
    """Validate the command's flags and return them as options. Flags in `as_typed` need no validation."""
    expected = expect_tools and expect_tools.strip().lower()
    if expected is not None and not re.fullmatch(r"[0-9a-f]{32}", expected):
        raise BadInput("--expect-tools takes the 32 hex digits that muster check prints as the tool hash.")
    if not login:
        _refuse_flags(_LOGIN_FLAGS, "needs --login")
    if call is None:
        _refuse_flags(("arguments",), "needs --call")
    try:
        values = msgspec.json.decode(
            "{}" if call is None or arguments is None else arguments, type=dict[str, Any]
        )
    except (ValueError, RecursionError) as error:
        raise BadInput(f"""--arguments takes a JSON object, such as '{{"a": 1}}': {error}.""") from None
    return CheckOptions(
        OwnerHeaders([]),
        header_lines=header,
        expected_tools=expected,
        baseline=None if baseline is None else read_baseline(baseline),
        call=None if call is None else ToolCall(call, values),
        login=login_options(client_id, client_metadata_url, callback_port, scope) if login else None,
        **as_typed,
    )


def _refuse_flags(names: tuple[str, ...], why: str) -> None:
    """Raise BadInput if the user gave any of these flags. `why` completes the sentence after the flag."""
    for name in names:
        if click.get_current_context().params[name]:
            raise BadInput(f"--{name.replace('_', '-')} {why}.")


def _run(work: Coroutine[Any, Any, T]) -> T:
    """Run the coroutine, and cancel it on Ctrl-C, SIGTERM or SIGHUP.

    Cancelling lets the check end its sessions and processes before the command exits.
    """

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


def _print(report: Report, options: CheckOptions) -> int:
    """Print the report as text or JSON, write the file of --junit, and return its exit code."""
    if options.as_json:
        print_json(report.fields())
    else:
        click.echo(
            describe(report.check, report.explanation, options.verbose, sections(report, options.verbose))
        )
    if options.junit:
        from muster.check import junit

        junit.write(options.junit, [junit.suite_of(options.server or report.check.url, report, options)])
    return report.explanation.exit_code
