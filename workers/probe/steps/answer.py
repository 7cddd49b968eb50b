"""Declares the few facts that a check keeps from a JSON-RPC result or error."""

from typing import Any

import msgspec

from workers.probe.clients.official import Objection
from workers.probe.steps.buffer import Buffer


class RpcError(msgspec.Struct):
    code: int | None
    message: str
    versions: list[str]
    """The error names these protocol versions as the ones that the server supports."""


class ListPage(msgspec.Struct):
    """Holds one page of a list of tools, prompts or resources."""

    keys: list[int]
    """These are the hashes of the items' names, which serve to count the items and to find duplicates."""
    lines: Buffer
    """Each item has one line: its name as JSON, a tab, and its definition as JSON."""
    cursor: str | int | None
    findings: set[str]
    reply_hash: int | None = None
    """A hash by which the next check can recognise the same reply and skip validating it.

    It is set only if this page holds the whole list of tools, and nothing is wrong with them.
    """
    by_fastmcp: bool = False


class RpcResult(msgspec.Struct):
    """Holds what a check needs from a JSON-RPC result. Fields that the result lacks keep their defaults."""

    typed: bool = False
    """Whether the result has a `resultType` field, which only MCP 2026-07-28 and later define."""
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
    """The server's instructions, cut one character past the length that is searched for problems.

    They may hold secrets, so mask them before showing them.
    """
    value: Any = None
    """This is the whole result of a tool call, a resource read or a prompt. Mask it before showing it."""
    page: ListPage | None = None
    objections: list[Objection] = []
    """These say which official clients would reject the result or the message around it, and why."""
