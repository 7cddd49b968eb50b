"""Checks all the servers in a file, and sums up each one in a row of a table.

Servers under the same registered domain, such as `a.example.com` and `b.example.com`, are checked one at a
time, so that their operator gets no burst of requests.
"""

import asyncio
import time
from collections import defaultdict
from typing import Any, NamedTuple

from dispatcher.catalog.files.client_configs import (
    ConfiguredServer,
    LocalServer,
    RemoteServer,
    UnusableServer,
)
from muster.check import junit
from muster.check.examining import examine
from muster.check.files import header_lines, login_of
from muster.check.options import CheckOptions, headers_for
from muster.check.report import Report
from muster.check.stdio.examining import examine_program
from muster.check.stdio.process import Program
from muster_core.catalog.endpoint import host_of, normalise, provider_of
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.records.reasons import OUTCOME_NAMES
from muster_core.runtime.settings import Settings
from muster_core.text import counted
from workers.probe import is_local, parse_url

MOST_SERVERS = 200
_AT_ONCE = 8
_OUTCOME_NAMES: dict[str, str] = {code: name for code, name in OUTCOME_NAMES.items()}


class Row(NamedTuple):
    """Holds the result for one server of the file."""

    name: str
    url: str
    outcome: str
    """The check's outcome, or `skipped` or `unusable` for a server that was not checked."""
    summary: str
    exit_code: int
    report: Report | None = None

    def fields(self) -> dict[str, Any]:
        """Return the row as the object that `--json` prints."""
        if self.report:
            return {"name": self.name} | self.report.fields()
        shown = {"name": self.name, "url": self.url, "outcome": self.outcome}
        return shown | {"detail": self.summary, "exit_code": self.exit_code}

    def cells(self) -> list[str]:
        """Return the row as the cells of the printed table."""
        mark = "-" if self.outcome == "skipped" else {0: "ok", 1: "FAIL", 3: "?"}[self.exit_code]
        return [
            mark,
            self.name,
            _OUTCOME_NAMES.get(self.outcome, self.outcome.title()),
            self.url[:80],
            self.summary,
        ]


def suites(rows: list[Row], options: CheckOptions) -> list[junit.Suite]:
    """Return a JUnit suite for each server of the file."""
    found = []
    for row in rows:
        name = row.name or row.url
        # A skipped entry counts only if it leaves nothing to check, which makes the exit code 3.
        is_skipped = row.outcome == "skipped"
        code = 3 if all(each.outcome == "skipped" for each in rows) else row.exit_code
        result = "skipped" if is_skipped and not code else junit.BY_EXIT_CODE[code]
        unchecked = junit.Suite(
            name, [junit.Case("check", "outcome", result, f"{row.outcome}: {row.summary}")]
        )
        found.append(junit.suite_of(name, row.report, options) if row.report else unchecked)
    return found


def program_of(server: LocalServer) -> Program:
    return Program([server.command, *server.args], server.env, server.cwd)


def exit_code(rows: list[Row]) -> int:
    """Return 1 if any server failed, 0 if all that were not skipped passed, and otherwise 3."""
    codes = {row.exit_code for row in rows if row.outcome != "skipped"}
    return 1 if 1 in codes else 0 if codes == {0} else 3


class FileCheck:
    """Checks the servers of one file, several at a time, but limits the request rate to each domain."""

    def __init__(self, settings: Settings, options: CheckOptions, desktop: bool) -> None:
        self._settings = settings
        self._options = options
        self._desktop = desktop
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._free_at: dict[str, float] = defaultdict(float)
        """The time on the monotonic clock from which each domain may get its next check."""
        self._throttling: set[str] = set()
        """The domains that have answered 429, which get no further check in this run."""

    async def check(self, servers: list[ConfiguredServer]) -> list[Row]:
        """Return a row for each server, in the order of the file."""
        if len(servers) > MOST_SERVERS:
            raise BadInput(
                f"The file has more than {MOST_SERVERS} servers. Use `muster scan` for such a list."
            )
        remote = {n: self._remote(each) for n, each in enumerate(servers) if isinstance(each, RemoteServer)}
        rows = dict(zip(remote, await asyncio.gather(*remote.values()), strict=True))
        # Local commands run last and one at a time, because ending a command blocks the event loop.
        for number, server in enumerate(servers):
            if not isinstance(server, RemoteServer):
                rows[number] = await self._other(server)
        return [rows[number] for number in sorted(rows)]

    def _options_for(self, name: str, url: str) -> CheckOptions:
        baseline = self._options.baseline
        return self._options._replace(saved=baseline.find(name, url) if baseline else None)

    async def _remote(self, server: RemoteServer) -> Row:
        try:
            url = normalise(server.url)
            options = self._options_for(server.name, mask_url(url))._replace(
                owner=headers_for(url, header_lines(server)), listed=login_of(server)
            )
        except BadInput as error:
            return Row(server.name, "", "unusable", str(error), 1)
        local = is_local(parse_url(url))
        provider = parse_url(url).netloc.decode() if local else provider_of(host_of(url))
        gap = 0 if local else 1 / self._settings.host_rate
        async with self._turns[provider], self._room:
            if provider in self._throttling:
                return Row(
                    server.name,
                    mask_url(url),
                    "unmeasured",
                    "not checked, because another server of its provider answered 429 (too many requests)",
                    3,
                )
            await asyncio.sleep(max(0, self._free_at[provider] - time.monotonic()))
            self._free_at[provider] = time.monotonic() + gap
            report = await examine(self._settings, url, options)
            if 429 in report.check.statuses:
                self._throttling.add(provider)
        return _row(server.name, report)

    async def _other(self, server: LocalServer | UnusableServer) -> Row:
        """Return the table's row for an entry of the file that is not a URL.

        The entry is either a local command, which is run only with `--run-commands`, or an entry that cannot
        be used, whose row says why.
        """
        if isinstance(server, UnusableServer) and server.disabled:
            return Row(server.name, "", "skipped", server.problem, 0)
        if (isinstance(server, LocalServer) or server.local) and not self._options.run_commands:
            return Row(
                server.name, "", "skipped", "a local command; add --run-commands if you trust the file", 0
            )
        if isinstance(server, UnusableServer) and server.prompted:
            return Row(server.name, "", "unmeasured", server.problem, 3)
        if isinstance(server, UnusableServer):
            return Row(server.name, "", "unusable", server.problem, 1)
        options = self._options_for(server.name, "")
        report = await examine_program(self._settings, program_of(server), options, self._desktop)
        return _row(server.name, report)


def _row(name: str, report: Report) -> Row:
    """Sum up the full report about one server as a row of the table that is printed for a file of servers."""
    check, explanation = report.check, report.explanation
    warnings = [finding.code for finding in explanation.review if finding.level == "warning"]
    cause = explanation.diagnosis.cause.partition(". ")[0].removesuffix(".") if explanation.diagnosis else ""
    codes = ": ".join(filter(None, (check.reason, check.detail)))
    words = (
        f"{cause} ({codes})" if check.reason and cause else codes,
        check.tool_count is not None and counted(check.tool_count, "tool"),
        warnings and f"warnings: {', '.join(warnings)}",
        *(objection.removesuffix(".") for objection in explanation.objections),
    )
    said = "; ".join(word for word in words if word and isinstance(word, str))
    return Row(name, check.url, check.outcome, said, explanation.exit_code, report)
