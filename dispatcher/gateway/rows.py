"""Decides which of a region's rows may be stored: only those of checks that the region was given."""

from collections.abc import Iterator
from datetime import UTC, datetime
from hmac import compare_digest
from typing import Any

import msgspec
from more_itertools import chunked

from dispatcher.gateway.tokens import Grant
from muster_core.errors import BadData
from muster_core.joining.permits import Permitted, permit_for
from muster_core.records.check import Check, ToolList, hash_of_tools
from muster_core.store.client import Store

ROW_TYPES: dict[str, Any] = {"raw_checks": Check, "raw_tool_lists": ToolList}
_AT_ONCE = 300
_YEARS = range(1900, 2300)
"""ClickHouse also stores dates outside these years, but a query that reads such a date back can fail."""
_CLOSED = """
SELECT toUInt32(round) FROM plans WHERE toUInt32(round) IN {rounds:Array(UInt32)} AND closes_at <= now64()
"""
_STORED = """
SELECT url, toUInt32(round), attempt FROM raw_checks
WHERE round IN (SELECT toDateTime(arrayJoin({rounds:Array(UInt32)}))) AND url IN {urls:Array(String)}
    AND outcome != 'unmeasured'
"""


def vetted_rows(
    table: str, lines: bytes, grant: Grant, before_permits: int, *, skip_bad_rows: bool
) -> Iterator[Check | ToolList]:
    """Parse the JSON lines that a remote region sent, and yield the rows that it may store.

    Each row needs a permit, which is the dispatcher's signature showing that the region was given that check.
    A bad line raises `BadData`, unless `skip_bad_rows` is set.

    An upgraded region may still hold rows from a release without permits. Those are accepted for rounds that
    began before the Unix time `before_permits`, which is 0 for any other region.
    """
    for line in filter(None, lines.split(b"\n")):
        try:
            yield _vetted(line, ROW_TYPES[table], grant, before_permits)
        except (BadData, msgspec.DecodeError, RecursionError, ValueError, OverflowError) as error:
            if not skip_bad_rows:
                raise BadData(f"The centre refused a row of region {grant.region}: {error}") from None


def _vetted(line: bytes, row_type: Any, grant: Grant, before_permits: int) -> Check | ToolList:
    if not line.startswith(b'{"permit"'):
        line = b'{"permit":"","attempt":0,"row":%s}' % line
    sent: Permitted[Check | ToolList] = msgspec.json.decode(line, type=Permitted[row_type])
    row, attempt = sent.row, sent.attempt
    if isinstance(row, Check):
        round, attempt = int(row.round.timestamp()), row.attempt
        if row.region != grant.region:
            raise BadData("it names another region.")
        if any(when and when.year not in _YEARS for when in (row.checked_at, row.certificate_expires_at)):
            raise BadData("it holds an impossible date.")
    else:
        round = row.round
        if row.tool_hash != hash_of_tools(row.tools.encode()):
            raise BadData("its tool list does not match its hash.")
    permit = permit_for(grant.permit_key, row.url, round, attempt)
    if not (0 <= round < before_permits or compare_digest(sent.permit.encode(), permit.encode())):
        raise BadData("that check was not given to the region.")
    if isinstance(row, Check):
        row.round = datetime.fromtimestamp(round, UTC)  # The store must read the very time that was signed.
    return row


def without_replacements(store: Store, checks: list[Check]) -> list[Check]:
    """Leave out each uploaded check that would replace a stored result of a finished round.

    Of two rows for one try, the database keeps the one with the earlier time, so a region could otherwise
    change a result afterwards. A worker that merely sends the same rows twice loses nothing.
    """
    starts = {int(check.round.timestamp()) for check in checks}
    closed = [start for some in chunked(starts, _AT_ONCE) for (start,) in store.stream(_CLOSED, rounds=some)]
    late = {check.url for check in checks if int(check.round.timestamp()) in closed}
    stored = {
        (*row,) for urls in chunked(late, _AT_ONCE) for row in store.stream(_STORED, rounds=closed, urls=urls)
    }
    return [
        check for check in checks if (check.url, int(check.round.timestamp()), check.attempt) not in stored
    ]
