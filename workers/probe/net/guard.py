"""The address guard decides which IP addresses a check may connect to.

Anyone can list a URL, so a check must not be led into a private network. Nothing here does any I/O.
"""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_network

from muster_core.catalog.endpoint import parse_address
from muster_core.runtime.setting_values import Network

# Listed here because `ipaddress` draws the line differently from one Python release to the next.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "168.63.129.16/32",  # Azure's host agent
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",  # Teredo and other protocol assignments
        "2001:db8::/32",
        "2002::/16",  # 6to4
        "3fff::/20",
    )
]
_MASKS = {
    version: [(int(net.netmask), int(net.network_address)) for net in _NOT_PUBLIC if net.version == version]
    for version in (4, 6)
}
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_parse = lru_cache(maxsize=1024)(parse_address)
"""Parsing is cached, because a check asks about each address several times and many names share one."""


def is_allowed(address: str | IPv4Address | IPv6Address, networks: Iterable[Network]) -> bool:
    """Return whether the address is public or lies in one of `networks`.

    Text that is not an address is refused.
    """
    parsed = _parse(address) if isinstance(address, str) else address
    if parsed is None:
        return False
    if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
        parsed = parsed.ipv4_mapped
    if any(parsed in network for network in networks):
        return True
    if parsed in _NAT64:
        parsed = IPv4Address(parsed.packed[-4:])
    if parsed.version == 6 and parsed not in _GLOBAL_UNICAST:
        return False
    number = int(parsed)
    return not any(number & mask == start for mask, start in _MASKS[parsed.version])


def one_spelling(address: str) -> str:
    """Return the standard spelling of an IP address, so that all its spellings share one rate limit.

    An IPv6 address that stands for an IPv4 address, such as `::ffff:192.0.2.1`, gives the IPv4 address.
    """
    parsed = _parse(address)
    if isinstance(parsed, IPv6Address):
        is_ipv4 = parsed.ipv4_mapped or parsed in _NAT64
        parsed = IPv4Address(parsed.packed[-4:]) if is_ipv4 else IPv6Address(parsed.packed)
    return str(parsed)
