"""Certificate chains with the keys of the web's common ones, which cost very different amounts to verify."""

import itertools
import ssl
from collections.abc import Sequence
from pathlib import Path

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
    """Gives each connection the next of these chains, and writes their roots to the file."""
    roots = {key: issue(key=key) for key in {CHAINS[name][0] for name in names}}
    roots_file.write_bytes(b"".join(root.pem for root in roots.values()))
    contexts = []
    for root_key, middle_key, leaf_key in map(CHAINS.__getitem__, names):
        middle = issue(roots[root_key], key=middle_key)
        contexts.append(presenting(issue(middle, hosts, key=leaf_key), middle))
    if len(contexts) == 1:
        return contexts[0]
    front, turns = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), itertools.cycle(contexts)
    front.sni_callback = lambda session, *_: setattr(session, "context", next(turns))
    return front
