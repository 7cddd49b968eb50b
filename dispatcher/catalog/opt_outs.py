"""Reads and writes opt-outs, which stop the checks of a URL or of a whole domain.

An opt-out comes from the operator or from the server's robots.txt. Opt-outs are stored apart from the lists
of servers, so reading a list again never changes them.
"""

import ipaddress
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from muster_core.catalog.endpoint import BadUrl, host_of, normal_host, normalise
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.store.client import Store, sql

Origin = Literal["operator", "robots"]


class OptOuts:
    """The current opt-outs, loaded into memory so that URLs can be tested before they are in the catalog.

    For URLs that are in the catalog, queries use the view `opted_out_origins` instead.
    """

    def __init__(self, store: Store) -> None:
        self.targets: dict[Origin, set[str]] = {"operator": set(), "robots": set()}
        for target, origin, _ in store.stream(sql(__package__, "opt_outs")):
            self.targets[origin].add(target)

    def by_operator(self, url: str) -> bool:
        return bool(self.targets["operator"] and self.covering(url))

    def by_robots(self, url: str) -> bool:
        return url in self.targets["robots"]

    def covering(self, target: str) -> set[str]:
        """Return the operator's opt-outs that apply to a URL or a domain, including those of parent domains.

        A URL must be given as it is stored, with its secrets masked.
        """
        labels = host_in(target).split(".")
        return self.targets["operator"] & {target, *(".".join(labels[at:]) for at in range(len(labels)))}


def host_in(target: str) -> str:
    """Return the host of an opt-out's target, which is either a URL or a domain."""
    return host_of(target) if "://" in target else target


def target_of(store: Store, given: str) -> str:
    """Convert a URL, domain or address that the operator typed into the form in which opt-outs are stored."""
    try:
        if "://" in given:
            return Spelling(store).of_url(normalise(given))
        domain = normal_host(given.strip().lower().removeprefix("*").removesuffix("/").strip(".[]"))
        if domain.rpartition(".")[2].isdigit():
            ipaddress.IPv4Address(domain)
    except (BadUrl, ValueError) as error:
        cause = error if "://" in given else "it is neither a URL nor a domain"
        raise BadInput(
            f"Cannot read the opt-out: {cause}. Give a URL such as https://mcp.example.com/mcp, "
            "or a domain such as example.com."
        ) from None
    return Spelling(store).of_host(domain.strip("[]"))


def set_opt_outs(
    store: Store, origin: Origin, begun: Iterable[str], lifted: Iterable[str], now: datetime
) -> None:
    """Opt out the targets in `begun`, and end the opt-outs in `lifted`.

    A target in both lists is opted out. Only changes are written, so an existing opt-out keeps its date.
    """
    current, begun = OptOuts(store).targets[origin], set(begun)
    changes = dict.fromkeys(begun - current, False) | dict.fromkeys((current & set(lifted)) - begun, True)
    store.insert(
        "raw_opt_outs",
        [
            {"target": target, "origin": origin, "lifted": ended, "changed_at": now}
            for target, ended in changes.items()
        ],
    )
