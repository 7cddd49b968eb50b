"""The probe checks one MCP server: `Prober.check` takes a job and returns the record of the check.

Other packages may import only the names in this module. docs/reference/probe.md says what the probe sends and
why.

`prober.py` runs a check, with the login that `logins.py` chooses. `mcp/` decides which messages to send,
`sending/` turns them into HTTP requests, and `net/` connects. `reading/` parses the replies, `responders/`
tells who sent them, and `judging/` says what they mean, with the official clients' rules from `clients/`.
`facts/` fills in the record. `steps/` has the types that all of them share.
"""

from workers.probe.clients.official import CLIENTS
from workers.probe.clients.schemas import header_fault
from workers.probe.clients.versions import OFFERED, is_recent
from workers.probe.facts.auth import METADATA_SECONDS
from workers.probe.facts.review.rules import INSTRUCTIONS, ToolFinding, review_instructions
from workers.probe.judging.faults import answered, fault, initialized, is_challenge, refused
from workers.probe.judging.observation import Call, Observation
from workers.probe.mcp.handshake import CLIENT_INFO
from workers.probe.mcp.http_sse import HttpSse
from workers.probe.mcp.lists import definition_of, definitions
from workers.probe.mcp.modern import modern_meta
from workers.probe.mcp.oauth_tokens import stated_lifetime
from workers.probe.mcp.sessions import Sessions, may_end
from workers.probe.mcp.stdio import NO_URL, Pipes
from workers.probe.mcp.tool_calls import call_tool
from workers.probe.net.guard import is_allowed
from workers.probe.net.lookup import Lookup
from workers.probe.net.urls import host_of, is_local, parse_url
from workers.probe.prober import FollowUp, Prober, warm_up
from workers.probe.reading.messages import METHOD_NOT_FOUND, TOOL_NAME, UNSUPPORTED_VERSION
from workers.probe.result import ProbeResult
from workers.probe.sending.credentials import OwnerHeaders, owner_of
from workers.probe.sending.document import Document, NoTurn, OnHold
from workers.probe.sending.exchange import POST_HEADERS, STREAM_HEADERS, Exchange, Headers
from workers.probe.stdio_prober import PipeProber
from workers.probe.steps.failure import Failure
from workers.probe.steps.limits import DOCUMENT_BYTES, REVIEWED_INSTRUCTIONS
from workers.probe.steps.step import EXCERPT_BYTES, Step

__all__ = [
    "CLIENTS",
    "CLIENT_INFO",
    "DOCUMENT_BYTES",
    "EXCERPT_BYTES",
    "INSTRUCTIONS",
    "METADATA_SECONDS",
    "METHOD_NOT_FOUND",
    "NO_URL",
    "OFFERED",
    "POST_HEADERS",
    "REVIEWED_INSTRUCTIONS",
    "STREAM_HEADERS",
    "TOOL_NAME",
    "UNSUPPORTED_VERSION",
    "Call",
    "Document",
    "Exchange",
    "Failure",
    "FollowUp",
    "Headers",
    "HttpSse",
    "Lookup",
    "NoTurn",
    "Observation",
    "OnHold",
    "OwnerHeaders",
    "PipeProber",
    "Pipes",
    "ProbeResult",
    "Prober",
    "Sessions",
    "Step",
    "ToolFinding",
    "answered",
    "call_tool",
    "definition_of",
    "definitions",
    "fault",
    "header_fault",
    "host_of",
    "initialized",
    "is_allowed",
    "is_challenge",
    "is_local",
    "is_recent",
    "may_end",
    "modern_meta",
    "owner_of",
    "parse_url",
    "refused",
    "review_instructions",
    "stated_lifetime",
    "warm_up",
]
