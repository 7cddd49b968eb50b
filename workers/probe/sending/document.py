"""A small document that is fetched apart from a check, and how a check asks for one on another host."""

from typing import Literal, NamedTuple, Protocol

import httpx

from workers.probe.steps.step import Step


class Document(NamedTuple):
    step: Step
    body: bytes = b""
    retry_after: float | None = None
    sent: bool = False
    """Whether the request was made for the check that asked, and not for an earlier one."""


class NoTurn(Exception):
    """The request was not sent, since its host or address had no room in time."""


class OnHold(NoTurn):
    """The host has answered 429."""


class OtherHosts(Protocol):
    waited: float
    """The seconds spent waiting for turns, which are none of the server's doing."""

    async def get(self, kind: Literal["metadata"], url: httpx.URL, seconds: float) -> Document:
        """Takes so many seconds at most, besides the wait. Raises `NoTurn`."""
