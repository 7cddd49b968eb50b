"""The record of one check, from the probe to the `checks` table. None means "not learned"."""

from datetime import datetime
from typing import Literal

import msgspec

Outcome = Literal["up", "gated", "degraded", "down", "unmeasured"]
Era = Literal["modern", "handshake", "sse", "unknown"]

PASSING: frozenset[Outcome] = frozenset({"up", "gated"})
FAILING: frozenset[Outcome] = frozenset({"degraded", "down"})


class Check(msgspec.Struct, kw_only=True):
    """The fields are the columns of `raw_checks`, whose migration describes each."""

    url: str
    round: datetime
    region: str
    attempt: int
    checked_at: datetime
    outcome: Outcome
    reason: str = ""
    findings: list[str] = []
    detail: str | None = None
    redirect_target: str | None = None
    deep: bool = False
    probe_version: str = ""

    dns_ms: int | None = None
    connect_ms: int | None = None
    tls_ms: int | None = None
    first_byte_ms: int | None = None
    total_ms: int | None = None
    address: str | None = None
    certificate_expires_at: datetime | None = None
    steps: list[str] = []
    statuses: list[int | None] = []

    era: Era = "unknown"
    dual_era: bool | None = None
    protocol_version: str | None = None
    session_issued: bool | None = None
    framing: str | None = None
    server_name: str | None = None
    server_version: str | None = None
    described: bool = False
    capabilities: list[str] | None = None
    extensions: list[str] | None = None
    cache_ttl_ms: int | None = None
    cache_scope: str | None = None
    tool_count: int | None = None
    tool_hash: str | None = None
    prompt_count: int | None = None
    resource_count: int | None = None

    auth_kind: str | None = None
    oauth_pkce: bool | None = None
    oauth_client_id_metadata: bool | None = None
    oauth_registration: bool | None = None


class ToolList(msgspec.Struct):
    """A row of `raw_tool_lists`: the definitions as a JSON array, sorted by name."""

    tool_hash: str
    tools: str
    url: str = ""
    round: int = 0
    paid_off_at: int = 0
