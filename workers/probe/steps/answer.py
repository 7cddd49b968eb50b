"""The few, bounded facts that a check keeps of a JSON-RPC result or error."""

from typing import Any

import msgspec

from workers.probe.clients.official import Objection
from workers.probe.steps.buffer import Buffer


class RpcError(msgspec.Struct):
    code: int | None
    message: str
    versions: list[str]
    """The revisions that it says the server supports."""


class ListPage(msgspec.Struct):
    keys: list[int]
    """A hash of each item's name."""
    lines: Buffer
    """For each item: its name, a tab and its definition, both as JSON."""
    cursor: str | int | None
    findings: set[str]
    reply_hash: int | None = None
    """Only if the page is a whole list of tools, and nothing is wrong with them."""
    by_fastmcp: bool = False


class RpcResult(msgspec.Struct):
    typed: bool = False
    """Whether it has the modern `resultType`."""
    version: str | None = None
    versions: list[str] = []
    identified: bool = False
    server_name: str | None = None
    server_version: str | None = None
    capabilities: list[str] | None = None
    extensions: list[str] = []
    cache_ttl_ms: int | None = None
    cache_scope: str | None = None
    instructions: str | None = None
    """As the server sent them, cut just past the length that is reviewed. Mask them before showing them."""
    value: Any = None
    """The whole result of a call, a read or a prompt, as it was sent. Mask it before showing it."""
    page: ListPage | None = None
    objections: list[Objection] = []
    """Which official clients reject the result or its envelope, and why."""
