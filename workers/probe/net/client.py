"""One httpx client for every check. It holds no connection and no cookie: a request brings its transport."""

import logging

import httpx

# httpx logs every URL in full, secrets included.
logging.getLogger("httpx").setLevel(logging.WARNING)


class _OwnTransport(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport: httpx.AsyncBaseTransport = request.extensions.pop("transport")
        return await transport.handle_async_request(request)


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Each exchange has a jar of its own, so that no cookie passes from one check to another."""


class _Client(httpx.AsyncClient):
    cookies = _NoCookies()  # type: ignore[override]


CLIENT = _Client(transport=_OwnTransport(), auth=httpx.Auth(), trust_env=False, timeout=None)
