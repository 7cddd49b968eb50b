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


def build_request(method: str, url: httpx.URL, headers: dict[str, str], content: bytes) -> httpx.Request:
    """With exactly these headers and a length. Given `content`, httpx would copy the headers four times."""
    raw = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    if content or method == "POST":
        raw.append((b"Content-Length", b"%d" % len(content)))
    request = httpx.Request(method, url, headers=raw, stream=httpx.ByteStream(content))
    request.read()
    return request
