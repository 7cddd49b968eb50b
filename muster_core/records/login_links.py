"""Defines the last links of a login's chain, which say how far each official MCP client gets."""

from muster_core.records.explanation import AuthLink


class ClientsLink(AuthLink):
    """Ends a login's chain by saying how these official clients fare, all for the same reason."""

    clients: list[str]
    why: str
