"""Turns the ClickHouse client's exceptions into Muster's errors, with messages that say what to do."""

import re

import urllib3
from clickhouse_connect.driver.exceptions import OperationalError, StreamFailureError, error_name_from_body

from muster_core.errors import BadData, StoreAway, StoreRefused
from muster_core.text import printable

# An error that is not listed counts as temporary, so that rows are never given up on a guess.
_BAD_DATA = re.compile(
    r"CANNOT_PARSE_\w+|CANNOT_READ_\w+_FROM_TEXT|INCORRECT_DATA|UNKNOWN_ELEMENT_OF_ENUM|TYPE_MISMATCH"
    r"|CANNOT_CONVERT_TYPE|CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN|VIOLATED_CONSTRAINT|DECIMAL_OVERFLOW"
    r"|ARGUMENT_OUT_OF_BOUND|VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE|TOO_LARGE_(STRING|ARRAY)_SIZE"
    r"|TOO_DEEP_RECURSION|ATTEMPT_TO_READ_AFTER_EOF"
)

REPLICA_HEADER = "X-ClickHouse-Replica-Tag"
STAY_ON_ONE_SERVER = (
    "Muster must reach the same ClickHouse server with every request. Name one replica in "
    f"MUSTER_CLICKHOUSE_URL, or have the balancer route by the header {REPLICA_HEADER} "
    "(on ClickHouse Cloud, turn on replica-aware routing)."
)


def translated(error: Exception, where: str, timeout: float, is_embedded: bool) -> StoreAway | StoreRefused:
    """Return `StoreRefused` if ClickHouse answered with an error, and `StoreAway` otherwise."""
    # The client reports an error sent in mid-stream as a connection error, but gives it the server's code.
    answered = getattr(error, "code", None)
    if answered or not isinstance(error, OperationalError | urllib3.exceptions.HTTPError):
        return refusal(str(error), where)
    if isinstance(cause := getattr(error.__cause__, "reason", None), urllib3.exceptions.SSLError):
        return StoreAway(
            f"Cannot reach ClickHouse at {where} over TLS: {cause}. "
            "For a private CA, end its URL with ?ca_cert=FILE."
        )
    if isinstance(error.__cause__ or error, urllib3.exceptions.ReadTimeoutError):
        return StoreAway(
            f"ClickHouse at {where} did not answer within {timeout:g} s. Check whether it is "
            "overloaded, and whether that is its HTTP port."
        )
    if _broke_off(error):
        return StoreAway(f"ClickHouse at {where} broke off its answer. Look at its log and its load.")
    if is_embedded:
        return StoreAway(
            f"Cannot reach ClickHouse at {where}. Muster starts its embedded ClickHouse again by itself. "
            "If this lasts, read store/server.log in Muster's home, and restart Muster."
        )
    return StoreAway(
        f"Cannot reach ClickHouse at {where}. Start it, correct MUSTER_CLICKHOUSE_URL "
        "(the HTTP port, often 8123 or 8443), or unset that to use the embedded store."
    )


def _broke_off(error: Exception) -> bool:
    for one in (error, error.__cause__):
        # urllib3 says "aborted" where no answer began, as on a port that does not speak HTTP.
        if isinstance(one, urllib3.exceptions.ProtocolError) and "Connection aborted" not in str(one):
            return True
    return isinstance(error, StreamFailureError)


def refusal(answer: str, where: str) -> StoreRefused:
    """Turn ClickHouse's error text into a `StoreRefused`, or into `BadData` if the rows are to blame."""
    said = re.sub(r"(?s)^.*?DB::(Errno)?Exception: | \(version .*| \(for url .*", "", answer)
    message = f"ClickHouse at {where} says: {printable(' '.join(said.split()))}"
    name = error_name_from_body(answer) or ""
    if _BAD_DATA.fullmatch(name):
        return BadData(message)
    if name == "NOT_ENOUGH_SPACE" or "No space left on device" in said:
        message += " Its disk is full: free some space."
    if name == "SESSION_NOT_FOUND":
        message += f" It has restarted, or another server answered. {STAY_ON_ONE_SERVER}"
    return StoreRefused(message)
