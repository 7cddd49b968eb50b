"""Issues and revokes join tokens. The store keeps only the hash of a token's secret."""

import secrets
import ssl

import msgspec

from dispatcher.gateway.certificates import current_identity
from muster_core.errors import BadInput
from muster_core.joining.token import JoinToken, hash_of
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

_ALL = "SELECT region, secret_sha256, partner, permit_key FROM {secrets}.region_tokens FINAL"
_JUST_REVOKED = """
SELECT region FROM {secrets}.region_tokens FINAL WHERE secret_sha256 = '' AND at > now64() - INTERVAL 1 MINUTE
"""


class Grant(msgspec.Struct, frozen=True):
    """Holds the stored record of a join token, with which a remote region's workers log in."""

    region: str
    secret_sha256: str
    """The hash of the token's secret, or "" once the token is revoked."""
    partner: bool
    permit_key: str


def valid_grants(store: Store) -> dict[str, Grant]:
    """Return the stored record of each join token that is not revoked, by the name of its region."""
    return {region: grant for region, grant in _grants(store).items() if grant.secret_sha256}


def just_revoked(store: Store) -> set[str]:
    """Return the regions that were revoked so recently that their last heartbeats may still look alive."""
    return {region for (region,) in store.stream(_JUST_REVOKED)}


def issue(store: Store, region: str, *, partner: bool) -> JoinToken:
    """Make a region's token. It cannot be shown again later."""
    identity, earlier = current_identity(store), _grants(store).get(region)
    if earlier and earlier.secret_sha256:
        raise BadInput(
            f"Region {region} has a token already, which any number of its workers can use. "
            f"To replace the token, run `muster regions revoke {region}` first."
        )
    secret = secrets.token_hex(16)
    # The key outlives a token, so that rows which a worker spooled under the old token are still stored.
    permit_key = earlier.permit_key if earlier else secrets.token_hex(16)
    _save(store, Grant(region, hash_of(secret), partner, permit_key))
    certificate = ssl.PEM_cert_to_DER_cert(identity.certificate)
    return JoinToken(region, identity.host, identity.port, secret, certificate)


def revoke(store: Store, region: str) -> None:
    grants = valid_grants(store)
    if region not in grants:
        raise BadInput(f"No region {region!r} has a token. These do: {', '.join(sorted(grants)) or 'none'}.")
    _save(store, msgspec.structs.replace(grants[region], secret_sha256=""))


def _grants(store: Store) -> dict[str, Grant]:
    return {row["region"]: Grant(**row) for row in store.rows(_ALL)}


def _save(store: Store, grant: Grant) -> None:
    at = after_last(store, "{secrets}.region_tokens", "at")
    store.insert("region_tokens", [msgspec.structs.asdict(grant) | {"at": at}])
