"""Connects a remote worker to the central gateway with its join token, and fetches its settings there."""

import ssl
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import httpx
import msgspec
from msgspec.structs import replace

from muster_core.errors import BadData, StoreAway, StoreRefused, TokenRefused
from muster_core.joining.token import JoinToken
from muster_core.joining.welcome import Welcome
from muster_core.runtime.settings import Settings
from muster_core.store.client import WORKER_TIMEOUT
from muster_core.text import printable

_FROM_THE_CENTRE = ("contact", "round_seconds", "allow_networks")


class GatewayStore:
    """Lets a remote worker insert rows into the central ClickHouse, through the gateway's HTTPS API.

    Each process needs its own instance.
    """

    def __init__(self, token: JoinToken) -> None:
        self._token = token
        self._client = httpx.Client(
            base_url=f"https://{token.address}",
            auth=(token.region, token.secret),
            verify=ssl.create_default_context(cadata=token.certificate),
            timeout=WORKER_TIMEOUT,
            trust_env=False,
        )

    def close(self) -> None:
        self._client.close()

    def welcome(self) -> Welcome:
        return msgspec.json.decode(self._ask("GET", "/welcome"), type=Welcome)

    def applied_migrations(self) -> set[int]:
        return self.welcome().migrations

    def last_write(self) -> None:
        """The gateway does not tell of writes."""

    def insert_lines(self, table: str, lines: bytes, *, skip_bad_rows: bool = False) -> None:
        self._ask("POST", f"/rows/{table}{'?skip_bad_rows' if skip_bad_rows else ''}", lines)

    def _ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        region, where = self._token.region, self._token.address
        try:
            reply = self._client.request(method, path, content=body)
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise StoreAway(
                    f"What answers at {where} is not the centre that issued this join token. "
                    f"If the centre has a new store, add region {region} there again."
                ) from error
            raise StoreAway(
                f"Cannot reach the centre at {where} ({str(error) or 'it did not answer in time'}). "
                "Check that the centre is running, and that no firewall blocks that port."
            ) from error
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise TokenRefused(
                f"The centre at {where} has revoked this token of region {region}. "
                f"For a new token, run `muster regions add {region}` at the centre."
            )
        if reply.status_code == httpx.codes.UNPROCESSABLE_ENTITY:
            raise BadData(printable(reply.text))
        if not reply.is_success:
            raise StoreRefused(f"The centre at {where} answered {reply.status_code}: {printable(reply.text)}")
        return reply.content


def joined_settings(token: JoinToken, settings: Settings, folder: Path) -> Settings:
    """Return the settings for a worker that joins a central Muster installation with `token`.

    The central gateway supplies the Redis login, and its contact, round length and allowed networks unless
    this machine sets its own. The certificates to trust are written to `folder`.
    """
    with closing(GatewayStore(token)) as store:
        welcome = store.welcome()
    unset = [name for name in _FROM_THE_CENTRE if getattr(settings, name) == getattr(Settings(), name)]
    settings = replace(settings, **{name: getattr(welcome, name) for name in unset})
    if welcome.extra_roots and not settings.ca_file:
        (folder / "roots.pem").write_text(welcome.extra_roots)
        settings = replace(settings, ca_file=str(folder / "roots.pem"))
    (folder / "centre.pem").write_text(token.certificate_pem)
    login, trust = f"{welcome.redis_user}:{token.secret}", quote(str(folder / "centre.pem"))
    return replace(
        settings, redis_url=f"rediss://{login}@{token.address}/{welcome.redis_database}?ssl_ca_certs={trust}"
    )
