"""Gives each app's result for a list of tools, for the probe, the command line and the status pages."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import msgspec

from muster_core.method.apps.table import REFUSALS
from muster_core.method.apps.traits import Trait, traits_of, traits_of_list
from muster_core.method.tool_facts import facts_of
from muster_core.records.explanation import AppProblem, AppResult, Place, ShownApp
from muster_core.records.findings.tools import APPS

_MOST_BYTES = 2 * 2**20
"""Only this much of a list is searched for what apps refuse."""


class ListReport(NamedTuple):
    apps: list[ShownApp]
    tokens: int | None
    """The estimated tokens of the whole list, or None if the list is not at hand."""
    mcp_apps: bool


def finding_codes(traits: Collection[Trait]) -> list[str]:
    """Return the finding of each app that refuses one of these traits."""
    if not traits:
        return []
    return [APPS[app].code for app, rows in REFUSALS.items() if any(row.trait in traits for row in rows)]


def report_on(tools: Iterable[dict[str, Any]] | None, findings: Collection[str]) -> ListReport:
    """Return each app's result for a list of tools, with the tools that it refuses and their fixes.

    `findings` are the server's findings. They decide alone if the list is not at hand, and `tools` is None.
    An app has "no known problem" only if the whole list was reviewed. The places quote the server, so mask
    and escape them before showing them.
    """
    places: dict[Trait, list[Place]] = defaultdict(list)
    count = size = tokens = 0
    mcp_apps = False
    for tool in tools or ():
        definition = msgspec.json.encode(tool)
        facts = facts_of(definition)
        count, size, tokens = count + 1, size + len(definition), tokens + facts.tokens
        mcp_apps |= facts.is_app
        if size <= _MOST_BYTES:
            for trait, where in traits_of(tool, facts.tokens).items():
                places[trait].append(Place(str(tool.get("name", "")), where))
    for trait in traits_of_list(count):
        places[trait].append(Place("", f"{count:,} tools"))
    whole = tools is not None and size <= _MOST_BYTES and "review_incomplete" not in findings
    otherwise: AppResult = "no_known_problem" if whole else "unknown"
    shown = []
    for key, app in APPS.items():
        problems = [
            AppProblem(row.problem, row.fix, row.exception, row.source, len(found), list(found))
            for row in REFUSALS[key]
            if (found := places.get(row.trait))
        ]
        refuses = problems or app.code in findings
        shown.append(ShownApp(app.name, "refuses" if refuses else otherwise, app.code, problems))
    return ListReport(shown, None if tools is None else tokens, mcp_apps)
