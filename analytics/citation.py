"""Writes the citation of a day's figures, which the report, the export and the site all use.

A citation names the day, the version of the method and a *data ID*, which is a hash of the day's figures.
The hash takes in no server's name. It therefore stays the same when a day is published again after an
opt-out, comes out the same for anyone who imports the export, and cannot confirm a guess at a hidden name.
"""

from datetime import date

from analytics.privacy.withholding import public_query
from muster_core.store.client import Store


def data_id(store: Store, build: int) -> str:
    """Return the data ID of the figures that are stored under a build's number."""
    return f"{store.value(public_query(__package__, 'data_id'), build=build):016x}"[-12:]


def title_of(day: date | str, *, simulated: bool) -> str:
    return f"Uptime and protocol census of {'simulated' if simulated else 'remote'} MCP servers, {day}"


def citation(day: date, method: int, id: str, *, simulated: bool) -> str:
    return f"Muster ({day.year}). {title_of(day, simulated=simulated)}. Method {method}, data ID {id}."
