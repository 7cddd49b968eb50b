"""Writes the page of `muster report --html`, which shows the published report with the site's own charts.

The page holds its styles and links to no other page, so the one file can be mailed or put on any web host.
"""

from datetime import date, timedelta
from importlib.resources import files

from markupsafe import Markup

from analytics.citation import title_of
from analytics.report import layout, publication
from analytics.report.dimensions import DIMENSION_BY_NAME, is_known, of_dimension
from analytics.report.groups import GROUPS_EXPLAINED, comparisons
from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.site.overview import CHART_DAYS, Chart, chart
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql


def report_page(store: Store, settings: Settings, day: date | None, *, every_dimension: bool) -> str:
    """Return the report on `day`, or on the latest day, as HTML that names no private or opted-out server."""
    report = publication.public_report(store, day)
    most, names = publication.extent(every_dimension=every_dimension)
    first = report["day"] - timedelta(CHART_DAYS - 1)
    history = store.rows(sql(__package__, "adoption"), first=first, day=report["day"])
    census = {name: of_dimension(report["census"], name) for name in names}

    def adoption(dimension: str) -> Chart:
        return chart(dimension, history, {row["value"]: row for row in census[dimension]}, report["changes"])

    bands = {row["band"]: row | {"endpoint_share": row["share"]} for row in report["bands"]}
    templates = create_app(settings, SiteCache(store)).jinja_env
    templates.globals["standalone"] = True
    return templates.get_template("report.html").render(
        title=title_of(report["day"], simulated=report["simulated"]),
        styles=Markup((files(__package__) / "static/site.css").read_text("utf-8")),
        opening=list(layout.opening(report)),
        span=layout.span_of(report),
        bands=publication.bands(report),
        band_history=chart("band", history, bands, report["changes"]),
        eras=adoption("era"),
        versions=adoption("protocol_version"),
        groups=list(comparisons(report["uptime_by"], most)),
        groups_explained=GROUPS_EXPLAINED,
        tables=[
            (DIMENSION_BY_NAME[name], rows[:most], len(rows) - len(rows[:most]))
            for name, rows in census.items()
            if is_known(rows)
        ],
        closing=list(publication.closing(report, settings, most)),
    )
