"""Defines the findings: the smaller faults that a check notes beside its outcome.

The findings are grouped by the endpoints that could show them, which are the denominator of each finding's
share in the census. For example, only an endpoint whose tools were read can have a tool without a name.
"""

from muster_core.records import populations
from muster_core.records.findings import injection, logins, protocol, tools

FINDINGS_AMONG = {
    populations.SPEAKING: protocol.OF_MCP,
    populations.HANDSHAKING: protocol.OF_HANDSHAKES,
    populations.MODERN_TOOLS_READ: tools.OF_MODERN_LISTS,
    populations.TOOLS_READ: tools.OF_LISTS | injection.SIGNS,
    populations.GATED: logins.OF_ANY_LOGIN,
    populations.OAUTH: logins.OF_OAUTH,
}
"""The findings that only some endpoints can show. Any endpoint that answers can show the rest."""

FINDINGS = {
    code: finding
    for group in (protocol.OF_ANY_ANSWER, *FINDINGS_AMONG.values())
    for code, finding in group.items()
}
