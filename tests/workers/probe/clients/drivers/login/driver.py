"""Takes the major version, 1 or 2. Reads {visits, seconds}, and prints where each login opens the browser."""

import asyncio
import json
import logging
import socket
import ssl
import sys
import warnings

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import OAuthClientInformationFull, OAuthClientMetadata

AT_ONCE = 8
httpx = __import__("httpx" if sys.argv[1] == "1" else "httpx2")
NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
CALLBACK = {"redirect_uris": ["http://127.0.0.1/callback"]}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize"}


def look_up(name, port, *_, **__):
    """Names under .test are the test's own server, and no other name exists."""
    if not (name.decode() if isinstance(name, bytes) else name).endswith(".test"):
        raise socket.gaierror(socket.EAI_NONAME, "no such name")
    return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]


class Browser(Exception):
    pass


async def open_browser(page=None):
    raise Browser(page)


class Storage:
    def __init__(self, registered):
        self.client = OAuthClientInformationFull(client_id="by-hand", **CALLBACK) if registered else None

    async def get_tokens(self):
        return None

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def visit(room, seconds, url, registered):
    """The whole login is in the provider, which the SDK's transports take as their HTTP client's `auth`."""
    login = OAuthClientProvider(
        url,
        OAuthClientMetadata(**CALLBACK),
        Storage(registered),
        open_browser,
        open_browser,
        client_metadata_url="https://client.test/client.json",
    )
    try:
        async with (
            room,
            asyncio.timeout(seconds),
            httpx.AsyncClient(auth=login, verify=NO_ROOTS, timeout=None, trust_env=False) as client,
        ):
            return {"error": f"HTTP {(await client.post(url, json=INITIALIZE)).status_code}"}
    except Browser as browser:
        return {"browser": browser.args[0]}
    except Exception as error:
        return {"error": repr(error)}


async def visit_all(visits, seconds):
    room = asyncio.Semaphore(AT_ONCE)
    return await asyncio.gather(*(visit(room, seconds, **each) for each in visits))


logging.disable()
warnings.simplefilter("ignore")
socket.getaddrinfo = look_up
print(json.dumps(asyncio.run(visit_all(**json.load(sys.stdin)))))
