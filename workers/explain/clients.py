"""Lists which official MCP clients can connect to a server, and why the others cannot."""

from muster_core.records.explanation import ShownClient
from muster_core.records.login_links import ClientsLink
from workers.explain.mask import Mask
from workers.probe import CLIENTS, Observation


def show_clients(observation: Observation, mask: Mask) -> list[ShownClient]:
    """Return each client's result. For a server that needs a login, that is how far the client's login gets.

    A client that can open the sign-in page is not said to connect, since the check has not seen what follows.
    """
    known: dict[str, tuple[bool | None, str | None]] = {
        name: (False if link.holds is False else None, link.why)
        for link in observation.auth_chain
        if isinstance(link, ClientsLink)
        for name in link.clients
    }
    known |= {name: (not why, why) for name, why in observation.clients.items()}
    results = {name: known.get(name, (None, None)) for name in sorted(CLIENTS)}
    return [ShownClient(name, works, why and mask.text(why, 240)) for name, (works, why) in results.items()]
