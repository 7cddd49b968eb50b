"""Works out, for the status page and the census, which apps are known to refuse a server's tools."""

from contextlib import suppress
from typing import Any

from analytics.discounts.decisions import Row
from analytics.privacy.rule import MARK
from analytics.site.cache import SiteData
from analytics.site.directory import directory
from analytics.tool_diffs import Tools
from muster_core.method.apps.results import ListReport, report_on
from muster_core.records.findings.tools import APPS


def apps_of(tools: Tools | None, observed: Row) -> ListReport:
    """Return each app's result for an endpoint's stored list of tools, with the list's estimated tokens."""
    findings = observed.get("findings", ())
    # An imported list may hold what the probe never stores, such as half of a surrogate pair.
    with suppress(ValueError, RecursionError):
        if tools is not None and not any(map(_has_withheld_name, tools.values())):
            return report_on(tools.values(), findings)
    return report_on(None, findings)


def _has_withheld_name(tool: dict[str, Any]) -> bool:
    """Return whether the site changed the name of a tool or a parameter, which then must not be judged."""
    match tool:
        case {"inputSchema": {"properties": dict(parameters)}} if any(MARK in name for name in parameters):
            return True
    return MARK in str(tool.get("name"))


def app_counts(data: SiteData) -> list[dict[str, Any]]:
    """Return each app with the census row that counts its finding. The row is None if the count is 0."""
    rows = directory(data).census["findings"]
    return [{"name": app.name, "code": app.code, "row": rows.get(app.code)} for app in APPS.values()]
