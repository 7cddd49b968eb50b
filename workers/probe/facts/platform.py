"""What serves an endpoint, as its replies and its names show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from workers.probe.steps.step import Step
from workers.probe.who.refusals import vendor_of
from workers.probe.who.vendors import VENDORS

_RANK = {name: rank for rank, name in enumerate(VENDORS)}
_BY_DOMAIN = {domain: name for name, vendor in VENDORS.items() for domain in vendor.domains.split()}
_BY_HEADER: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
for _name, _vendor in VENDORS.items():
    for _header, _text in _vendor.marked_headers():
        _BY_HEADER[_header].append((_text, _name))


def platform_and_cdn(
    names: Iterable[str], steps: Sequence[Step], decisive: Step | None
) -> tuple[str | None, str | None]:
    """`names` are the host and its CNAMEs. A CDN that shows nothing behind it is the platform too."""
    seen = {vendor_of(decisive) if decisive else None}
    for labels in (name.lower().rstrip(".").split(".") for name in names):
        seen.update(_BY_DOMAIN.get(".".join(labels[-length:])) for length in (2, 3))
    # OAuth metadata may be on another host.
    for step in (step for step in steps if not step.name.startswith("oauth/")):
        for header in step.headers.keys() & _BY_HEADER.keys():
            seen.update(name for text, name in _BY_HEADER[header] if text in step.headers[header].lower())
    by_role = {VENDORS[name].role: name for name in sorted(filter(None, seen), key=_RANK.__getitem__)[::-1]}
    return by_role.get("platform", by_role.get("cdn")), by_role.get("cdn")
