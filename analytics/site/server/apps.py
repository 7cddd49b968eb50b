"""Works out, for the status page and the census, which apps are known to refuse a server's tools."""

from typing import Any

from analytics.discounts.decisions import Row
from analytics.site.cache import SiteData
from analytics.site.directory import directory
from analytics.tool_diffs import Tools
from muster_core.method.apps.results import ListReport, report_on
from muster_core.records.findings.tools import APPS


def apps_of(tools: Tools | None, observed: Row) -> ListReport:
    """Return each app's result for an endpoint's stored list of tools, with the list's estimated tokens."""
    findings = observed.get("findings", ())
    try:
        return report_on(None if tools is None else tools.values(), findings)
    except (ValueError, RecursionError):
        # An imported list may hold what the probe never stores, such as half of a surrogate pair.
        return report_on(None, findings)


def app_counts(data: SiteData) -> list[dict[str, Any]]:
    """Return each app with the census row that counts its finding. The row is None if the count is 0."""
    rows = directory(data).census["findings"]
    return [{"name": app.name, "code": app.code, "row": rows.get(app.code)} for app in APPS.values()]
