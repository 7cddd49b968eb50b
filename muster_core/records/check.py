"""Defines the record of one check, which the probe fills in and the `checks` table stores.

A field is None when the check did not find that fact out. None never means zero or false.
"""

import hashlib
from datetime import datetime
from math import inf
from typing import Annotated, Literal

import msgspec

from muster_core.records.fields import SERVER_TEXT, Below, Carry, Dimension, Export, fields_of
from muster_core.records.findings import FINDINGS_AMONG
from muster_core.records.populations import (
    ALL,
    ANSWERING,
    MEASURED,
    MODERN_TOOLS_READ,
    NOT_PASSING,
    OAUTH,
    OVER_TLS,
    SPEAKING,
    TOOLS_READ,
)

Outcome = Literal["up", "gated", "degraded", "down", "unmeasured"]
Era = Literal["modern", "handshake", "sse", "unknown"]

NEWEST_PROTOCOL_VERSION = "2026-07-28"

PASSING: frozenset[Outcome] = frozenset({"up", "gated"})
FAILING: frozenset[Outcome] = frozenset({"degraded", "down"})
LOOK_ALIKE_AUTH = ("oauth", "token")
"""The kinds of login that look the same until the server's OAuth metadata has been read."""

_REASON = Dimension("Reason", NOT_PASSING)
_FINDINGS = Dimension("Findings", ANSWERING, rank=2, narrower=tuple(FINDINGS_AMONG.items()))
_EXPIRING = Dimension("Certificate ends within 14 days", OVER_TLS, "certificate_expiring", rank=2)
_CLIENTS = Dimension(
    "Official clients that can connect",
    SPEAKING,
    "clients",
    expression="if(last_answer = 'up' AND empty(working_clients), ['unknown'], working_clients)",
)
_IDENTITY_PROVIDER = Dimension("Identity provider", OAUTH)
_LIFETIMES = (("0", 0), ("up-to-1m", 60_000), ("up-to-1h", 3_600_000), ("over-1h", inf))
_TOOLS = (("0", 0), ("1-5", 5), ("6-20", 20), ("21-50", 50), ("51-100", 100), ("over-100", inf))
_CACHE_TTL = Dimension("Cache lifetime", MODERN_TOOLS_READ, "cache_ttl", _LIFETIMES)
_TOKENS = (
    ("up-to-1k", 1000),
    ("up-to-5k", 5000),
    ("up-to-20k", 20_000),
    ("up-to-50k", 50_000),
    ("over-50k", inf),
)
_TOKEN_RANGE = Dimension("Estimated tokens of the tool list", TOOLS_READ, "token_range", _TOKENS)
_TOOL_RANGE = Dimension("Number of tools", TOOLS_READ, "tool_range", _TOOLS)

_Number = Annotated[int | None, Below(2**32), Export.AS_IS]
_Flag = Annotated[bool | None, Export.AS_IS, Carry.LATEST]
_OauthFlag = Annotated[bool | None, Export.AS_IS, Carry.OWN_RULE]
_OurWord = Annotated[str | None, Export.AS_IS, Carry.LATEST]
_ServerText = Annotated[str | None, SERVER_TEXT, Export.TEXT]
_ServerWord = Annotated[str | None, SERVER_TEXT, Export.WORD, Carry.LATEST]
_ServerWords = Annotated[list[str] | None, SERVER_TEXT, Export.WORD, Carry.DESCRIBED]


class Check(msgspec.Struct, kw_only=True):
    """What one check of one endpoint observed. The fields are the columns of `raw_checks`.

    The table's migrations describe each column, and fields.py explains the marks in the annotations.
    """

    url: Annotated[str, Export.URL]
    round: Annotated[datetime, Export.AS_IS]
    region: Annotated[str, Export.AS_IS]
    attempt: Annotated[int, Export.AS_IS]
    checked_at: Annotated[datetime, Export.AS_IS, Carry.OWN_RULE]
    outcome: Annotated[Outcome, Export.AS_IS, Carry.OWN_RULE, Dimension("Outcome", ALL, rank=0)]
    reason: Annotated[str, Export.AS_IS, Carry.OWN_RULE, _REASON] = ""
    findings: Annotated[list[str], Export.AS_IS, Carry.OWN_RULE, _FINDINGS] = []
    detail: _ServerText = None
    redirect_target: _ServerText = None
    deep: Annotated[bool, Export.AS_IS] = False
    probe_version: Annotated[str, Export.AS_IS] = ""

    dns_ms: _Number = None
    connect_ms: _Number = None
    tls_ms: _Number = None
    first_byte_ms: _Number = None
    total_ms: _Number = None
    address: Annotated[str | None, Export.BLANK] = None
    # The export gives only the day for a hidden endpoint, because the exact time would identify its host in
    # public certificate logs.
    certificate_expires_at: Annotated[datetime | None, Export.DAY, Carry.LATEST, _EXPIRING] = None
    steps: Annotated[list[str], Export.AS_IS] = []
    statuses: Annotated[list[int | None], Below(1000), Export.AS_IS] = []

    era: Annotated[Era, Export.AS_IS, Carry.OWN_RULE, Dimension("Era", SPEAKING, rank=0)] = "unknown"
    dual_era: Annotated[_Flag, Dimension("Speaks both eras", SPEAKING)] = None
    protocol_version: Annotated[_ServerWord, Dimension("Protocol version", SPEAKING, rank=0)] = None
    session_issued: Annotated[_Flag, Dimension("Issues a session", SPEAKING)] = None
    framing: Annotated[_OurWord, Dimension("Reply framing", SPEAKING)] = None
    server_name: Annotated[str | None, SERVER_TEXT, Export.BLANK] = None
    server_version: Annotated[str | None, SERVER_TEXT, Export.BLANK] = None
    described: Annotated[bool, Export.AS_IS, Carry.DESCRIBED] = False
    capabilities: Annotated[_ServerWords, Dimension("Capabilities", SPEAKING)] = None
    extensions: Annotated[_ServerWords, Dimension("Extensions", SPEAKING)] = None
    cache_ttl_ms: Annotated[int | None, Below(2**64), Export.AS_IS, Carry.LATEST, _CACHE_TTL] = None
    cache_scope: Annotated[_ServerWord, Dimension("Cache scope", MODERN_TOOLS_READ)] = None
    tool_count: Annotated[_Number, Carry.LATEST, _TOOL_RANGE] = None
    tool_hash: Annotated[str | None, Export.ID, Carry.LATEST] = None
    tool_tokens: Annotated[_Number, Carry.LATEST, _TOKEN_RANGE] = None
    mcp_apps: Annotated[_Flag, Dimension("Has MCP Apps", TOOLS_READ)] = None
    prompt_count: _Number = None
    resource_count: _Number = None

    auth_kind: Annotated[str | None, Export.AS_IS, Carry.OWN_RULE, Dimension("Kind of auth", ANSWERING)] = (
        None
    )
    oauth_pkce: Annotated[_OauthFlag, Dimension("OAuth with PKCE", OAUTH)] = None
    oauth_client_id_metadata: Annotated[_OauthFlag, Dimension("OAuth client ID metadata", OAUTH)] = None
    oauth_registration: Annotated[_OauthFlag, Dimension("OAuth dynamic registration", OAUTH)] = None
    login_failing_clients: Annotated[list[str], Export.AS_IS, Carry.OWN_RULE] = []
    oauth_issuer_host: _ServerText = None
    identity_provider: Annotated[str | None, SERVER_TEXT, Export.WORD, Carry.OWN_RULE, _IDENTITY_PROVIDER] = (
        None
    )

    platform: Annotated[_OurWord, Dimension("Platform", MEASURED)] = None
    cdn: Annotated[_OurWord, Dimension("CDN", ANSWERING)] = None
    sdk: Annotated[str | None, Export.AS_IS, Carry.OWN_RULE, Dimension("SDK", SPEAKING)] = None
    server_header: _ServerText = None
    cname: _ServerText = None
    tls_version: Annotated[_OurWord, Dimension("TLS version", OVER_TLS)] = None
    certificate_issuer: Annotated[_ServerWord, Dimension("Certificate issuer", OVER_TLS)] = None
    ipv6: Annotated[_Flag, Dimension("Has an IPv6 address", ANSWERING)] = None
    http2: Annotated[_Flag, Dimension("Agrees to HTTP/2", OVER_TLS)] = None
    # This is never exported, because an error page may hold private text that masking cannot find.
    reply_excerpt: Annotated[str | None, SERVER_TEXT, Export.NEVER] = None
    failing_clients: Annotated[list[str], Export.AS_IS] = []
    working_clients: Annotated[list[str], Export.AS_IS, Carry.OWN_RULE, _CLIENTS] = []
    leaves_session: Annotated[bool | None, Export.AS_IS] = None
    witnessed: Annotated[bool, Export.AS_IS] = False
    reviewed: Annotated[bool, Export.AS_IS] = False
    review_findings: Annotated[list[str], Export.AS_IS] = []
    logged_in: Annotated[bool, Export.AS_IS] = False
    last_region: Annotated[bool, Export.AS_IS] = False
    control_reply: _Number = None
    control_genuine: Annotated[bool, Export.AS_IS] = False


FIELDS = tuple(fields_of(Check))
DIMENSIONS = sorted((field.dimension for field in FIELDS if field.dimension), key=lambda one: one.rank)
HEADLINES = [dimension for dimension in DIMENSIONS if dimension.rank == 0]
SERVER_TEXTS = [field.name for field in FIELDS if field.server_text]


class ToolList(msgspec.Struct):
    """A row of `raw_tool_lists`, which holds a server's tool definitions as a JSON array sorted by name."""

    tool_hash: str
    tools: str
    url: str = ""
    round: int = 0
    paid_off_at: int = 0


def hash_of_tools(tools: bytes) -> str:
    """Return the `tool_hash` of a list, given the JSON text that `ToolList.tools` holds."""
    return hashlib.sha256(tools).hexdigest()[:32]
