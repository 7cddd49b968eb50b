"""Creates certificate chains like the web's most common ones, which differ greatly in cost to verify."""

import itertools
import ssl
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from zlib import crc32

from tests.certificates import Issued, issue, presenting

# The keys of the root, the intermediate and the server.
WEB = {
    "letsencrypt-ecdsa": ("rsa4096", "p384", "p256"),
    "letsencrypt-rsa": ("rsa4096", "rsa2048", "rsa2048"),
    "google": ("p384", "p256", "p256"),
    "amazon": ("rsa2048", "rsa2048", "rsa2048"),
}
CHAINS = WEB | {"p256": ("p256", "p256", "p256")}


@cache
def _root_of(key: str) -> Issued:
    return issue(key=key)


def issue_chain(name: str, hosts: Sequence[str]) -> tuple[Issued, Issued, Issued]:
    """Return the certificates of the server, the intermediate and the root, in the style of this chain."""
    root_key, middle_key, leaf_key = CHAINS[name]
    middle = issue(root := _root_of(root_key), key=middle_key)
    return issue(middle, hosts, key=leaf_key), middle, root


def serving_in_turn(names: Sequence[str], hosts: Sequence[str], roots_file: Path) -> ssl.SSLContext:
    """Serve these chains, and write their roots to the file.

    Each connection to `localhost` gets the next chain. Any other name always gets the same chain.
    """
    chains = [issue_chain(name, hosts) for name in names]
    roots_file.write_bytes(b"".join({root.pem for *_, root in chains}))
    contexts = [presenting(leaf, middle) for leaf, middle, _ in chains]
    if len(contexts) == 1:
        return contexts[0]
    front, turns = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), itertools.cycle(contexts)

    def choose(session: ssl.SSLObject, name: str | None, _: ssl.SSLContext) -> None:
        in_turn = name in (None, "localhost")
        session.context = next(turns) if in_turn else contexts[crc32(name.encode()) % len(contexts)]

    front.sni_callback = choose
    return front
