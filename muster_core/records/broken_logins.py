"""Words the warning about a broken login, so that pages, reports and messages all say the same."""

from collections.abc import Collection

from muster_core.text import some

OFFICIAL_CLIENTS = ("python-1", "python-2", "typescript-1", "typescript-2")


def locks_everyone_out(clients: Collection[str]) -> bool:
    """Say whether the clients whose users cannot log in are all of the official clients."""
    return set(OFFICIAL_CLIENTS) <= set(clients)


def login_label(clients: list[str]) -> str:
    """Return the few words that stand beside the state of a server whose login fails for `clients`."""
    return "Nobody can log in" if locks_everyone_out(clients) else f"Login broken for {some(clients)}"


def login_warning(clients: list[str]) -> str | None:
    """Return a sentence that says who cannot log in, or None if `clients` is empty."""
    if not clients:
        return None
    if locks_everyone_out(clients):
        return f"Nobody can log in, because the login is broken for every official client ({some(clients)})."
    return f"The login is broken for some official clients ({some(clients)}), so their users cannot log in."
