"""Defines what Muster says about each finding."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Describes one smaller fault of a server, and what to do about it.

    Visitors of the site read `meaning` and `fix`, so those two name no setting and no flag.
    """

    level: Literal["warning", "note"]
    """How serious the fault is. `muster check --strict` fails on a warning, but not on a note."""
    meaning: str
    fix: str
    for_operator: str = ""
    """Further advice for the person who runs Muster. Only the command line shows it."""
