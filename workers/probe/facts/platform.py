"""Tells which hosting platform and CDN serve an endpoint, from its DNS names and its replies."""

from collections.abc import Iterable, Sequence

from workers.probe.responders.refusals import vendor_of
from workers.probe.responders.vendors import VENDORS
from workers.probe.steps.step import Step

_RANK = {name: rank for rank, name in enumerate(VENDORS)}
_BY_DOMAIN = {domain: name for name, vendor in VENDORS.items() for domain in vendor.domains.split()}
_MARKS = [
    (header, text, name) for name, vendor in VENDORS.items() for header, text in vendor.marked_headers()
]


def platform_and_cdn(
    names: Iterable[str], steps: Sequence[Step], decisive: Step | None
) -> tuple[str | None, str | None]:
    """Return the endpoint's hosting platform and its CDN, each None if unknown.

    `names` are the host name and its CNAMEs. If only a CDN is recognised, it is given as the platform too.
    """
    seen = {vendor_of(decisive) if decisive else None}
    for labels in (name.lower().rstrip(".").split(".") for name in names):
        seen.update(_BY_DOMAIN.get(".".join(labels[-length:])) for length in (2, 3))
        seen.add(_BY_DOMAIN.get(".".join([*labels[-4:-3], "*", *labels[-2:]])))
    # OAuth metadata may be on another host.
    for headers in (step.headers for step in steps if not step.name.startswith("oauth/")):
        seen.update(
            name for header, text, name in _MARKS if header in headers and text in headers[header].lower()
        )
    by_role = {VENDORS[name].role: name for name in sorted(filter(None, seen), key=_RANK.__getitem__)[::-1]}
    return by_role.get("platform", by_role.get("cdn")), by_role.get("cdn")
