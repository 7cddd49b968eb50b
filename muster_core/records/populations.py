"""Defines the groups of endpoints, called populations, that are the denominators of the daily statistics.

A share is taken only among the endpoints that could have shown the value. For example, TLS versions are
counted among the endpoints that answer over TLS.

Most populations use `last_answer` instead of `outcome`. An endpoint that is down keeps its last answer for a
few days, so a short outage does not remove it from a population or change any share.
"""

from typing import NamedTuple


class Population(NamedTuple):
    words: str
    """The words that describe the population after a count, as in "12 endpoints that speak MCP"."""
    condition: str
    """The SQL condition that selects the population's rows in `census_endpoints`."""

    def narrowed(self, words: str, condition: str) -> "Population":
        return Population(words, f"{self.condition} AND ({condition})")


ALL = Population("", "true")
MEASURED = Population("that were measured", "outcome != 'unmeasured'")
NOT_PASSING = Population("that fail", "outcome IN ('degraded', 'down')")
ANSWERING = Population("that answer", "last_answer IN ('up', 'degraded', 'gated')")
SPEAKING = Population("that speak MCP", "last_answer IN ('up', 'degraded')")
GATED = Population("that need a login", "last_answer = 'gated'")
OVER_TLS = ANSWERING.narrowed("that answer over TLS", "certificate_expiring IS NOT NULL")
OAUTH = GATED.narrowed("with an OAuth login", "auth_kind = 'oauth'")
HANDSHAKING = SPEAKING.narrowed("with a handshake", "era IN ('handshake', 'sse') OR ifNull(dual_era, false)")
TOOLS_READ = SPEAKING.narrowed("whose tools were read", "tool_count IS NOT NULL OR tool_hash IS NOT NULL")
MODERN_TOOLS_READ = TOOLS_READ.narrowed("whose tools were read in the modern era", "era = 'modern'")
