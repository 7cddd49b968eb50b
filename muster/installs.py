"""Tells the light install from the full one, and words the error for what only the full install can do.

The light install is built by light/pyproject.toml. It lacks the package `analytics` and the large libraries.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muster_core.errors import MusterError

LIGHT_COMMANDS = ("check", "exporter", "worker")
_FEATURES = {
    "authlib": "The option --login",
    "openpyxl": "Reading an .xlsx workbook",
}
"""What the user has asked for, when a command of the light install misses one of these libraries."""


class NeedsFullInstall(MusterError):
    """The user has asked for something that this install lacks."""

    exit_code = 2

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} needs the full install of Muster, so run `pipx install --force .` "
            "in a copy of Muster's repository."
        )


def is_light() -> bool:
    return not (Path(__file__).parents[1] / "analytics").is_dir()


@contextmanager
def naming_what_is_missing() -> Iterator[None]:
    """Turn the failed import of a library into `NeedsFullInstall`."""
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        raise NeedsFullInstall(_FEATURES.get(library, f"This command uses {library} and therefore")) from None
