"""Reads which servers the operator wants metrics or webhooks for.

Each choice is a server's name, a URL, a whole list of servers (such as a file), or `*` for everything.
"""

from contextlib import suppress
from pathlib import Path

from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.spelling import Spelling
from muster_core.store.client import Store, sql

CHOSEN = sql(__package__, "chosen")
"""This subquery gives the listings that the parameter `choices` selects."""


def read_choices(store: Store, setting: str) -> list[str]:
    """Split a comma-separated setting into the names, URLs and files that the operator wants to watch.

    Each is returned in the form that the catalog stores, so the secrets in a URL are masked.
    """
    spelling = Spelling(store)
    return sorted({_as_catalogued(given, spelling) for given in map(str.strip, setting.split(",")) if given})


def unmatched(store: Store, choices: list[str]) -> list[str]:
    """Return the names, URLs and files in `choices` that match none of the servers being checked."""
    query = f"SELECT DISTINCT choice FROM ({CHOSEN}) WHERE live"
    return sorted({*choices} - {choice for (choice,) in store.stream(query, choices=choices)})


def _as_catalogued(choice: str, spelling: Spelling) -> str:
    with suppress(BadUrl):
        return spelling.of_url(normalise(choice))
    # A choice is taken for a file only if it has a slash, since a bare word may be a listing's name.
    with suppress(OSError, RuntimeError, ValueError):
        if "/" in choice and (path := Path(choice).expanduser()).is_file():
            return str(path.resolve())
    return spelling.within(choice)
