"""Keeps the gateway's self-signed certificate in the store, so that join tokens outlast a restart."""

import ipaddress
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from muster_core.errors import BadInput
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

_KNOWN = "SELECT host, port, certificate, key FROM {secrets}.gateway_certificates FINAL ORDER BY at DESC"
# A token pins the certificate, so an end of validity would only lock every region out on one day.
_VALID_FROM, _VALID_UNTIL = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


class Identity(NamedTuple):
    """Where regions reach the gateway, with its certificate and key as PEM."""

    host: str
    port: int
    certificate: str
    key: str


def announce(store: Store, host: str, port: int) -> Identity:
    """Record the address of a gateway that is starting. A host that is new gets a new certificate."""
    known = {row["host"]: (row["certificate"], row["key"]) for row in store.rows(_KNOWN)}
    identity = Identity(host, port, *(known.get(host) or _self_signed(host)))
    at = after_last(store, "{secrets}.gateway_certificates", "at")
    store.insert("gateway_certificates", [identity._asdict() | {"at": at}])
    return identity


def current_identity(store: Store) -> Identity:
    """Return the identity of the gateway that started last."""
    for row in store.rows(_KNOWN):
        return Identity(**row)
    raise BadInput(
        "This centre has no address for regions to reach. Start it with `muster up --listen HOST:PORT`, "
        "or start `muster gateway`, and then add the region."
    )


def _self_signed(host: str) -> tuple[str, str]:
    try:
        reached_as: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        reached_as = x509.DNSName(host)
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Muster")])
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), _VALID_FROM, _VALID_UNTIL
        )
        .add_extension(x509.SubjectAlternativeName([reached_as]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem).decode(), secret.decode()
