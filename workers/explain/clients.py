"""Lists which official MCP clients can connect to a server, and why the others cannot."""

from muster_core.records.explanation import ShownClient
from workers.explain.mask import Mask
from workers.probe import CLIENTS, Observation


def show_clients(observation: Observation, mask: Mask) -> list[ShownClient]:
    known = observation.clients
    return [
        ShownClient(
            name, not known[name] if name in known else None, (why := known.get(name)) and mask.text(why, 240)
        )
        for name in sorted(CLIENTS)
    ]
