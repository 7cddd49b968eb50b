"""The record of one request and its reply."""

from typing import Literal

import httpx
import msgspec

from workers.probe.clients.official import QUIRKS, Objection
from workers.probe.steps.answer import RpcError, RpcResult
from workers.probe.steps.failure import Failure

EXCERPT_BYTES = 16 * 2**10


class Step(msgspec.Struct, eq=False):
    """`request`, `headers` and `excerpt` are as on the wire: mask and escape them before showing them."""

    name: str
    request: httpx.Request | None = None
    waiting_for: Literal["dns", "connect", "tls", "reply"] = "connect"
    elapsed_ms: int | None = None
    modern: bool = False

    status: int | None = None
    headers: dict[str, str] = {}
    excerpt: bytes = b""
    """The start of the body."""
    framing: str | None = None
    result: RpcResult | None = None
    error: RpcError | None = None

    failure: Failure | None = None
    """Why there is neither a result nor an error."""
    quirks: list[str] = []
    """What was odd in the delivery, as keys of `QUIRKS`."""
    findings: list[str] = []

    @property
    def objections(self) -> list[Objection]:
        """Why an official client could not have read what we did."""
        return [QUIRKS[name] for name in self.quirks] + (self.result.objections if self.result else [])

    @property
    def succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").lower()

    @property
    def text(self) -> str:
        """What the server said, for matching against known phrases."""
        return self.error.message if self.error else self.excerpt.decode(errors="replace")

    def note(self, *quirks: str) -> None:
        self.quirks += [name for name in quirks if name not in self.quirks]

    def forget_wire(self) -> None:
        self.request, self.headers, self.excerpt = None, {}, b""
