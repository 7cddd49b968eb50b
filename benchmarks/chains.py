"""Creates certificate chains like the web's most common ones, which differ greatly in cost to verify."""

import itertools
import ssl
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from tests.certificates import issue, presenting

# The keys of the root, the intermediate and the server.
WEB = {
    "letsencrypt-ecdsa": ("rsa4096", "p384", "p256"),
    "letsencrypt-rsa": ("rsa4096", "rsa2048", "rsa2048"),
    "google": ("p384", "p256", "p256"),
    "amazon": ("rsa2048", "rsa2048", "rsa2048"),
}
CHAINS = WEB | {"p256": ("p256", "p256", "p256")}


def serving_in_turn(names: Sequence[str], hosts: Sequence[str], roots_file: Path) -> ssl.SSLContext:
    """Serve these chains, and write their roots to the file.

    Each connection to `localhost` gets the next chain. Any other name always gets the same chain.
    """
    roots = {key: issue(key=key) for key in {CHAINS[name][0] for name in names}}
    roots_file.write_bytes(b"".join(root.pem for root in roots.values()))
    contexts = []
    for root_key, middle_key, leaf_key in map(CHAINS.__getitem__, names):
        middle = issue(roots[root_key], key=middle_key)
        contexts.append(presenting(issue(middle, hosts, key=leaf_key), middle))
    if len(contexts) == 1:
        return contexts[0]
    front, turns = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), itertools.cycle(contexts)

    def choose(session: ssl.SSLObject, name: str | None, _: ssl.SSLContext) -> None:
        in_turn = name in (None, "localhost")
        session.context = next(turns) if in_turn else contexts[crc32(name.encode()) % len(contexts)]

    front.sni_callback = choose
    return front
