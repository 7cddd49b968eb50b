"""Whether an opt-out covers a URL that anyone may have typed."""

from urllib.parse import unquote, urlsplit

from muster_core.catalog.endpoint import host_of
from muster_core.store.client import Store, sql

OPTED_OUT = "The owner of that server has opted out of checks."
FORBIDDEN = "The server's robots.txt asks MusterProbe not to check that URL."


def objection(store: Store, url: str, *, listed: bool) -> str:
    """Why the URL may not be checked or shown, if so. An added query or final slash is no way round."""
    host = host_of(url)
    labels = host.split(".")
    domains = [".".join(labels[at:]) for at in range(len(labels))]
    for target, origin in store.stream(sql(__package__, "opt_outs"), domains=domains, host=host):
        if target == url or target in domains or (not listed and _place(target) == _place(url)):
            return OPTED_OUT if origin == "operator" else FORBIDDEN
    return ""


def _place(url: str) -> tuple[str, int | None, str]:
    parts = urlsplit(url)
    return host_of(url), parts.port, unquote(parts.path).rstrip("/")
