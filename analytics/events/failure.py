"""Describes why a message was not accepted, in words that cannot hold a secret."""

from typing import NamedTuple, Self

_BAD_MESSAGE = (400, 413, 422)


class Failure(NamedTuple):
    cause: str
    of_message: bool = False
    """Whether only this message was refused. Any other failure holds back all messages to the destination."""
    retry_after: int = 0

    @classmethod
    def of_status(cls, status: int, retry_after: int = 0) -> Self:
        return cls(f"HTTP {status}", status in _BAD_MESSAGE, retry_after)
