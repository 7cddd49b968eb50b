"""Decides whether an opt-out covers a URL that a visitor or the operator has asked about."""

from urllib.parse import urlsplit

from muster_core.catalog.endpoint import host_of
from muster_core.catalog.robots import plain_path
from muster_core.store.client import Store, sql

OPTED_OUT = "The owner of that server has opted out of checks, so we do not contact it."
FORBIDDEN = (
    "The server's robots.txt asks our checker, MusterProbe, not to check that URL. Only the server's "
    "owner can change that."
)


def objection(store: Store, url: str, *, listed: bool) -> str:
    """Return the reason why the URL may not be checked or shown, or "" if no opt-out covers it.

    For a URL that is not `listed`, an opt-out of the same host, port and path counts too, so that adding a
    query or respelling the path cannot get around the opt-out.
    """
    host = host_of(url)
    labels = host.split(".")
    domains = [".".join(labels[at:]) for at in range(len(labels))]
    for target, origin in store.stream(sql(__package__, "opt_outs"), domains=domains, host=host):
        if (
            target == url
            or target in domains
            or (not listed and _host_port_and_path(target) == _host_port_and_path(url))
        ):
            return OPTED_OUT if origin == "operator" else FORBIDDEN
    return ""


def opted_out_hosts(store: Store) -> tuple[str, ...]:
    """Return every opted-out domain, and the host of every opted-out URL."""
    targets = store.stream("SELECT DISTINCT target FROM opt_outs")
    return tuple({host_of(target) if "://" in target else target for (target,) in targets})


def _host_port_and_path(url: str) -> tuple[str, int | None, str]:
    """Return a URL's host, port and decoded path, which stay the same however the URL is written."""
    return host_of(url), urlsplit(url).port, plain_path(url).rstrip("/")
