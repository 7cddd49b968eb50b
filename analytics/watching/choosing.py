"""The one way to choose listings, for metrics and webhooks alike: by name, URL or source, or * for all."""

from contextlib import suppress
from pathlib import Path

from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.spelling import Spelling
from muster_core.store.client import Store, sql

CHOSEN = sql(__package__, "chosen")
"""A part for queries that take `choices`."""


def read_choices(store: Store, setting: str) -> list[str]:
    """The setting's entries as the catalog spells them, so without their secrets."""
    spelling = Spelling(store)
    return sorted({_as_catalogued(given, spelling) for given in map(str.strip, setting.split(",")) if given})


def unmatched(store: Store, choices: list[str]) -> list[str]:
    query = f"SELECT DISTINCT choice FROM ({CHOSEN}) WHERE live"
    return sorted({*choices} - {choice for (choice,) in store.stream(query, choices=choices)})


def _as_catalogued(choice: str, spelling: Spelling) -> str:
    with suppress(BadUrl):
        return spelling.of_url(normalise(choice))
    # A bare word may be a listing's name, whatever files lie about.
    with suppress(OSError, RuntimeError, ValueError):
        if "/" in choice and (path := Path(choice).expanduser()).is_file():
            return str(path.resolve())
    return spelling.within(choice)
