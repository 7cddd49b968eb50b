"""Defines `Step`, the record of one request and its reply."""

from typing import Literal

import httpx
import msgspec

from workers.probe.clients.official import QUIRKS, Objection
from workers.probe.steps.answer import RpcError, RpcResult
from workers.probe.steps.failure import Failure

EXCERPT_BYTES = 16 * 2**10


class Step(msgspec.Struct, eq=False):
    """Records one request of a check, and the reply or the failure that followed.

    `request`, `headers` and `excerpt` are exactly as they were sent. Mask and escape them before showing
    them.
    """

    name: str
    request: httpx.Request | None = None
    waiting_for: Literal["dns", "connect", "tls", "reply"] = "connect"
    elapsed_ms: int | None = None
    modern: bool = False

    status: int | None = None
    headers: dict[str, str] = {}
    excerpt: bytes = b""
    """These are the first bytes of the reply's body."""
    framing: str | None = None
    result: RpcResult | None = None
    error: RpcError | None = None

    failure: Failure | None = None
    """This says why the step has neither a result nor a JSON-RPC error."""
    quirks: list[str] = []
    """The names of oddities in the reply that some official MCP client rejects. Each is a key of `QUIRKS`."""
    findings: list[str] = []

    @property
    def objections(self) -> list[Objection]:
        """Return the reasons for which official clients would have rejected this reply."""
        return [QUIRKS[name] for name in self.quirks] + (self.result.objections if self.result else [])

    @property
    def succeeded(self) -> bool:
        """Return whether the reply has a 2xx status. The body may still hold an error."""
        return self.status is not None and 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").lower()

    @property
    def text(self) -> str:
        """Return the JSON-RPC error's message, or else the start of the body, for matching known phrases."""
        return self.error.message if self.error else self.excerpt.decode(errors="replace")

    def note(self, *quirks: str) -> None:
        """Record oddities in the reply that some official MCP client rejects, such as "bare_lf".

        A name that is already recorded is not added again.
        """
        self.quirks += [name for name in quirks if name not in self.quirks]

    def forget_wire(self) -> None:
        """Drop the request, and the reply's headers and body, to save memory.

        This is for the later pages of a long tool list, each of which has a record like this one.
        """
        self.request, self.headers, self.excerpt = None, {}, b""
