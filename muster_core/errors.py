"""Errors that a user can act on. The command prints their message and no traceback."""


class MusterError(Exception):
    """The message names the cause and the cure."""

    exit_code = 1


class BadInput(MusterError):
    """An argument, a file or a setting is wrong."""

    exit_code = 2


class SchemaMismatch(MusterError):
    """The store was migrated by another release, or not yet."""


class StoreAway(MusterError):
    """ClickHouse did not answer. Trying again later may work."""


class StoreRefused(MusterError):
    """ClickHouse answered with an error."""


class BadData(StoreRefused):
    """ClickHouse blames the data that it was sent. Trying again will not help."""


class WrongClock(MusterError):
    """This machine and the store disagree about the time."""
