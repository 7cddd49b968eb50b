"""Declares how a check asks for a small document, such as OAuth metadata, that lives on another host."""

from typing import Literal, NamedTuple, Protocol

import httpx

from workers.probe.steps.step import Step


class Document(NamedTuple):
    """Holds the reply to a request for a small document, such as OAuth metadata or robots.txt."""

    step: Step
    body: bytes = b""
    retry_after: float | None = None
    sent: bool = False
    """True if the document was requested for this check, and False if another check's reply was reused."""


class NoTurn(Exception):
    """Raised when a request was not sent, because the rate limit of its host or address left no room."""


class OnHold(NoTurn):
    """Raised when a request was not sent, because its host has recently answered HTTP 429."""


class OtherHosts(Protocol):
    """Fetches documents for a check from hosts other than the endpoint's, within their rate limits."""

    waited: float
    """This many seconds were spent waiting for rate limits. They do not count against the server."""

    async def get(self, kind: Literal["metadata"], url: httpx.URL, seconds: float) -> Document:
        """Fetch the document within `seconds`, plus any wait for a rate limit, or raise `NoTurn`."""
