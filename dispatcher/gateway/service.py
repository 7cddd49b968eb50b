"""The gateway role: listens for regions, keeps their Redis users up to date, and stores their rows."""

import asyncio
import logging
import re
import socket
import tempfile
import threading
import time
from hmac import compare_digest
from pathlib import Path
from typing import Any

import msgspec
import uvloop
from flask import Flask, abort, request
from flask.typing import ResponseReturnValue
from redis import RedisError
from waitress.server import create_server

from dispatcher.gateway.certificates import Identity, announce
from dispatcher.gateway.redis_users import require_locked, sync_users, user_of
from dispatcher.gateway.relay import relay_to, server_context
from dispatcher.gateway.rows import vetted_rows, without_replacements
from dispatcher.gateway.tokens import Grant, valid_grants
from muster_core.broker.client import Broker
from muster_core.errors import BadData, BadInput, MusterError
from muster_core.joining.token import hash_of
from muster_core.joining.welcome import Welcome
from muster_core.method.tries import DAY
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_SYNC_SECONDS = 2
_THREADS = 8
_MOST_BYTES = 256 << 20
_CERTIFICATE = re.compile(r"-----BEGIN ([A-Z0-9 ]*CERTIFICATE)-----.*?-----END \1-----", re.DOTALL)
_PERMITS_MIGRATION = 34
_OLD_SPOOL_SECONDS = 30 * DAY
"""For this long after the upgrade, a region may send the rows that its earlier release left on disk."""
_BEFORE_PERMITS = """
WITH (SELECT min(applied_at) FROM schema_migrations WHERE version = {version:UInt32}) AS upgraded_at
SELECT DISTINCT region, toUInt32(upgraded_at) FROM region_events WHERE at < upgraded_at
"""

log = logging.getLogger(__name__)


class Gateway:
    def __init__(self, settings: Settings, store: Store, broker: Broker) -> None:
        self._settings, self._store, self._broker = settings, store, broker
        self._grants: dict[str, Grant] = {}
        self._syncing = threading.Lock()
        self._before_permits = {
            row[0]: row[1] for row in store.stream(_BEFORE_PERMITS, version=_PERMITS_MIGRATION)
        }
        roots = Path(settings.ca_file).read_text("ascii", "ignore") if settings.ca_file else ""
        # The file may also hold an authority's private key, which must not reach any region.
        self._extra_roots = "".join(f"{found[0]}\n" for found in _CERTIFICATE.finditer(roots))

    def run(self, stop: threading.Event) -> None:
        """Serve regions until `stop` is set."""
        require_locked(self._broker)
        with listen(self._settings) as listener, tempfile.TemporaryDirectory() as folder:
            identity = announce(self._store, *self._settings.gateway_address)
            self._grants = valid_grants(self._store)
            self._sync()
            repeat_in_background("Updating the regions' access", self._sync, _SYNC_SECONDS, stop)
            web_socket = Path(folder) / "web"
            web = create_server(
                self._app(), unix_socket=str(web_socket), threads=_THREADS, max_request_body_size=_MOST_BYTES
            )
            threading.Thread(target=web.run, daemon=True).start()
            with serving_metrics(self._settings, "gateway", self._broker.require):
                uvloop.run(self._relay(listener, identity, web_socket, stop))

    async def _relay(
        self, listener: socket.socket, identity: Identity, web_socket: Path, stop: threading.Event
    ) -> None:
        handler = relay_to(self._broker.url, web_socket)
        server = await asyncio.start_server(handler, sock=listener, ssl=server_context(identity))
        log.info("Regions can join at port %d of %s.", identity.port, identity.host)
        await asyncio.to_thread(stop.wait)
        server.close()

    def _sync(self) -> None:
        """Read the regions' valid join tokens from ClickHouse, and update Redis's users to match.

        While ClickHouse is unreachable, the tokens that were last read stay valid.
        """
        with self._syncing:
            try:
                self._grants = valid_grants(self._store)
            finally:
                sync_users(self._broker, self._grants)

    def _app(self) -> Flask:
        app = Flask(__name__)
        app.get("/welcome")(self._welcome)
        app.post("/rows/<any(raw_checks, raw_tool_lists):table>")(self._store_rows)
        app.register_error_handler(BadData, lambda error: (str(error), 422))
        for away in (MusterError, RedisError):
            # The error itself may name the centre's inner addresses, and the gateway's own log has it.
            app.register_error_handler(
                away, lambda _: ("The centre's ClickHouse or Redis is not working.", 503)
            )
        return app

    def _caller(self) -> Grant:
        """Authenticate the region that sent the request, and return its token's record or answer 401."""
        if not (grant := self._matching_grant()):
            self._sync()  # The token may have been issued a moment ago.
            grant = self._matching_grant()
        return grant or abort(401)

    def _matching_grant(self) -> Grant | None:
        login = request.authorization or abort(401)
        grant = self._grants.get(login.username or "")
        return grant if grant and compare_digest(grant.secret_sha256, hash_of(login.password or "")) else None

    def _welcome(self) -> ResponseReturnValue:
        grant, settings = self._caller(), self._settings
        welcome = Welcome(
            migrations=self._store.applied_migrations(),
            redis_user=user_of(self._broker, grant),
            redis_database=self._broker.database,
            partner=grant.partner,
            contact=settings.contact,
            round_seconds=settings.round_seconds,
            allow_networks="" if grant.partner else settings.allow_networks,
            extra_roots=self._extra_roots,
        )
        return msgspec.json.encode(welcome), {"Content-Type": "application/json"}

    def _store_rows(self, table: str) -> ResponseReturnValue:
        grant, skip = self._caller(), "skip_bad_rows" in request.args
        upgraded_at = self._before_permits.get(grant.region, 0)
        before_permits = 0 if grant.partner or time.time() > upgraded_at + _OLD_SPOOL_SECONDS else upgraded_at
        rows: list[Any] = [*vetted_rows(table, request.get_data(), grant, before_permits, skip_bad_rows=skip)]
        if table == "raw_checks":
            rows = without_replacements(self._store, rows)
        self._store.insert_lines(table, msgspec.json.Encoder().encode_lines(rows), skip_bad_rows=skip)
        return "", 204


def listen(settings: Settings) -> socket.socket:
    """Open the port for regions, or raise `BadInput` if the settings name no address that can be used."""
    _ = settings.gateway_address
    host, port = settings.listen_address
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise BadInput(
            f"Cannot listen for regions on port {port} of {host}: {cause}. "
            "Give --listen an address of this machine, and a port that is free."
        ) from None
    # Accepted connections inherit this, so that those of a region whose link was cut are closed in the end.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener
