"""Reads a search from the parameters of a request, for the search page and the API."""

from collections.abc import Mapping

from werkzeug.exceptions import BadRequest

from analytics.report.dimensions import DIMENSION_BY_NAME
from analytics.site import wording
from analytics.site.directory import NO_BAND, STATES
from analytics.site.search import SORTS, Query
from muster_core.records.findings.tools import APPS

CHOICES = {
    "app": {key: app.name for key, app in APPS.items()},
    "state": STATES,
    "band": wording.BANDS | {NO_BAND: "No uptime yet"},
    "dimension": {name: each.title for name, each in DIMENSION_BY_NAME.items()},
    "sort": SORTS,
}
"""The values that each parameter may have, with their labels."""

_MOST_QUERY = 4096
_YES, _NO = ("1", "true", "yes", "on"), ("", "0", "false", "no", "off")


def query_of(given: Mapping[str, str]) -> Query:
    """Return the search that a request's parameters ask for, or answer 400 if one has an unknown value."""
    return Query(
        given.get("q", "").strip()[:_MOST_QUERY],
        _ticked(given, "works"),
        _ticked(given, "no_login"),
        value=given.get("value", ""),
        **{parameter: _chosen(given, parameter) for parameter in CHOICES},
    )


def _ticked(given: Mapping[str, str], parameter: str) -> bool:
    answer = given.get(parameter, "").strip().casefold()
    if answer not in _YES + _NO:
        raise BadRequest(f"Give `{parameter}` as true or false.")
    return answer in _YES


def _chosen(given: Mapping[str, str], parameter: str) -> str:
    """Return the choice that a parameter gives by its code or its label, in any case.

    `99.9` is accepted for `99.9+`, because a plus that was not encoded arrives as a space.
    """
    answer, choices = given.get(parameter, "").strip().casefold(), CHOICES[parameter]
    if answer in ("", "any"):
        return ""
    for name, label in choices.items():
        if answer in (name, name.rstrip("+"), label.casefold()):
            return name
    raise BadRequest(f"The search does not know that {parameter}. Choose from: {', '.join(choices)}.")
