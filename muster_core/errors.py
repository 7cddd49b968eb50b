"""Defines the errors that a user can act on.

The `muster` command prints their message without a traceback.
"""


class MusterError(Exception):
    """An expected failure, whose message says what went wrong and what to do about it."""

    exit_code = 1


class BadInput(MusterError):
    """An argument, a file or a setting is wrong."""

    exit_code = 2


class SchemaMismatch(MusterError):
    """The store's schema is older or newer than this release expects."""


class StoreAway(MusterError):
    """ClickHouse did not answer. Trying again later may work."""


class StoreRefused(MusterError):
    """ClickHouse answered with an error."""


class BadData(StoreRefused):
    """ClickHouse rejected the rows that it was sent, so sending them again will not help."""


class TokenRefused(StoreRefused):
    """The central Muster installation does not accept the token with which a remote worker tries to join."""


class WrongClock(MusterError):
    """This machine and the store disagree about the time."""
