"""Which official clients can connect, and why each other one cannot."""

import msgspec

from muster.check.mask import Mask
from workers.probe import CLIENTS, Observation


class ShownClient(msgspec.Struct):
    name: str
    connects: bool | None
    """Whether it gets as far as the whole tool list. None if that was not learned."""
    why: str | None


def show_clients(observation: Observation, mask: Mask) -> list[ShownClient]:
    known = observation.clients
    return [
        ShownClient(
            name, not known[name] if name in known else None, (why := known.get(name)) and mask.text(why, 240)
        )
        for name in sorted(CLIENTS)
    ]
