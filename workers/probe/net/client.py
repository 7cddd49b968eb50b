"""Provides the one httpx client that all checks share.

The client holds no connections and no cookies. Each request carries its own check's transport.
"""

import logging

import httpx

# httpx logs every URL in full, secrets included.
logging.getLogger("httpx").setLevel(logging.WARNING)


class _OwnTransport(httpx.AsyncBaseTransport):
    """Passes each request to the transport that the request carries in its extensions."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport: httpx.AsyncBaseTransport = request.extensions.pop("transport")
        return await transport.handle_async_request(request)


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Store nothing.

        Each check has its own cookie jar, so that no cookie passes from one check to another.
        """


class _Client(httpx.AsyncClient):
    cookies = _NoCookies()  # type: ignore[override]


CLIENT = _Client(transport=_OwnTransport(), auth=httpx.Auth(), trust_env=False, timeout=None)
