"""Ends TLS on the gateway's port, and passes each connection on to Redis or to the gateway's own web app."""

import asyncio
import ssl
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from dispatcher.gateway.certificates import Identity

_FIRST_BYTE_SECONDS = 10
_REDIS_COMMAND = b"*"
"""Every Redis command begins with this byte, and no HTTP request does."""

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def server_context(identity: Identity) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with tempfile.NamedTemporaryFile("w") as file:
        Path(file.name).write_text(identity.key + identity.certificate)
        context.load_cert_chain(file.name)
    return context


def relay_to(redis_url: str, web_socket: Path) -> Callable[..., Awaitable[None]]:
    """Return the handler for `asyncio.start_server`. Redis and the web app each check the credentials."""
    redis, tls = urlsplit(redis_url), None
    if redis.scheme == "rediss":
        files = dict(parse_qsl(redis.query))
        tls = ssl.create_default_context(cafile=files.get("ssl_ca_certs"))
        if "ssl_certfile" in files:
            tls.load_cert_chain(files["ssl_certfile"], files.get("ssl_keyfile"))

    async def connect(first_byte: bytes) -> Streams:
        if first_byte == _REDIS_COMMAND:
            return await asyncio.open_connection(redis.hostname, redis.port or 6379, ssl=tls)
        return await asyncio.open_unix_connection(web_socket)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.CancelledError):
            async with asyncio.timeout(_FIRST_BYTE_SECONDS):
                first_byte = await reader.readexactly(1)
                inner_reader, inner_writer = await connect(first_byte)
            inner_writer.write(first_byte)
            await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))
        writer.close()

    return relay


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while not writer.is_closing() and (data := await reader.read(1 << 16)):
            writer.write(data)
            await writer.drain()
    writer.close()
