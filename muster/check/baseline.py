"""Reads the saved result that `--baseline` names, and compares a check's tools with it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from muster.check.report import BaselineReport, Report
from muster_core.changes.tools import by_name, compare_tools
from muster_core.errors import BadInput
from muster_core.text import counted, printable, some
from workers.explain.mask import Mask

MOST_BYTES = 2**27
_HOW_TO_SAVE = "Save one with `muster check URL --json > FILE`."


class Saved(NamedTuple):
    """Holds what an earlier check found about one server."""

    name: str | None
    url: str
    outcome: str
    tools: list[Any] | None


NOT_SAVED = Saved(None, "", "", None)


class Baseline(NamedTuple):
    """Holds a saved `--json` result, which is about one server or about all the servers of a file."""

    servers: list[Saved]
    of_a_file: bool

    def find(self, name: str | None, url: str) -> Saved:
        """Return the one saved server with this name and masked URL, or else with either of them."""
        named = [each for each in self.servers if name and each.name == name]
        located = [each for each in self.servers if url and each.url == url]
        both = [each for each in named if each.url == url]
        return next((found[0] for found in (both, named, located) if len(found) == 1), NOT_SAVED)

    def only(self, name: str | None, url: str) -> Saved:
        """Return what a check of a single server is compared with, or raise BadInput if there is nothing.

        A single saved result may be from any address, so that staging can be compared with production.
        """
        saved = self.find(name, url) if self.of_a_file else self.servers[0]
        if saved is NOT_SAVED:
            raise BadInput(f"The baseline has the servers of a file, but not this server. {_HOW_TO_SAVE}")
        if saved.tools is None:
            raise BadInput(
                f"The baseline has no list of tools, and its outcome is {printable(saved.outcome[:40])}. "
                "Save it again from a check that shows the tools, with --header if the server needs a login."
            )
        return saved


def read_baseline(path: str) -> Baseline:
    """Read a saved `--json` result, and raise BadInput if the file is anything else."""
    subject = f"The baseline {printable(path)}"
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{subject} cannot be read: {error.strerror}. {_HOW_TO_SAVE}") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{subject} is larger than {MOST_BYTES // 2**20} MiB.")
    if not content.strip():
        raise BadInput(f"{subject} is empty. A > to the same file empties it before Muster can read it.")
    try:
        # Given bytes, the parser also reads UTF-16 and a byte order mark, which PowerShell's > writes.
        result = json.loads(content)
    except UnicodeDecodeError:
        raise BadInput(f"{subject} is not text in UTF-8 or UTF-16. {_HOW_TO_SAVE}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{subject} is not JSON ({error}). {_HOW_TO_SAVE}") from None
    of_a_file = isinstance(result, dict) and isinstance(result.get("servers"), list)
    results = result["servers"] if of_a_file else [result]
    if not results or not all(
        isinstance(each, dict) and {"url", "outcome"} <= each.keys() for each in results
    ):
        raise BadInput(f"{subject} is not a result of `muster check --json`. {_HOW_TO_SAVE}")
    servers = [
        Saved(each.get("name"), str(each["url"]), str(each["outcome"]), _tools_in(each)) for each in results
    ]
    return Baseline(servers, of_a_file)


def _tools_in(result: dict[str, Any]) -> list[Any] | None:
    """Return the tools in a `--json` result, or None if the check did not learn them.

    A working server that does not offer tools has an empty list.
    """
    inventory, offered = result.get("inventory"), result.get("capabilities")
    if not isinstance(inventory, dict):
        return None
    if isinstance(tools := inventory.get("tools"), list):
        return tools if all(isinstance(tool, dict) for tool in tools) else None
    return [] if result["outcome"] == "up" and isinstance(offered, list) and "tools" not in offered else None


def compare_with(saved: Saved, report: Report, mask: Mask, strict: bool) -> None:
    """Add the changes since the baseline to the report, and an objection if they should fail the command."""
    tools = _tools_in(report.fields())
    if saved.tools is None:
        report.extras.baseline = BaselineReport(None, "The baseline has no tools for this server.")
    elif tools is None:
        report.extras.baseline = BaselineReport(None, "The check did not read the server's tool list.")
        code = 3 if report.check.outcome in ("unmeasured", "up") else 1
        report.add_objection("--baseline was not compared, because the tool list could not be read.", code)
    else:
        # The server's tools are masked already. The saved ones may hold a secret that only this check knows.
        changes = compare_tools(by_name(mask.value(saved.tools)), by_name(tools))
        report.extras.baseline = BaselineReport(changes)
        for level, flag, noun in (
            ("breaking", "--baseline", "breaking change"),
            ("warning", "--strict", "warning"),
        ):
            found = [change.tool for change in changes if change.level == level]
            if found and (strict or level == "breaking"):
                names = some(list(dict.fromkeys(found)))
                report.add_objection(
                    f"{flag} fails on {counted(len(found), noun)} since the baseline, in {names}."
                )
