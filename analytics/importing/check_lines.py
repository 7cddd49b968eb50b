"""Reads checks from JSON Lines. A field that `Check` does not know is ignored."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import IO, Any

import msgspec

from muster_core.catalog.endpoint import identity_provider_of, normalise
from muster_core.catalog.masking import Redactor, mask_url
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.records.check import FIELDS, SERVER_TEXTS, Check
from muster_core.text import printable

MAX_LINE_LENGTH = 1 << 20
_REQUIRED = "url, round, region, attempt, checked_at, outcome and reason"
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
_LATEST = datetime(2100, 1, 1, tzinfo=UTC)
_TIMES = [field.name for field in FIELDS if field.is_time]
_LIMITS = [(field.name, field.below) for field in FIELDS if field.below]


def read_checks(lines: IO[str], name: str, spelling: Spelling, now: datetime) -> Iterator[Check]:
    """Yield the check on each line, with its URL normalised and its secrets masked.

    The first bad line raises `BadInput`, with the file's `name` and the line's number.
    """

    @cache
    def identify(text: str) -> tuple[str, Redactor]:
        url = normalise(text)
        return spelling.of_url(url), Redactor(url)

    try:
        for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_LENGTH), ""), 1):
            try:
                if line.strip():
                    yield _check(line, identify, now)
            except (ValueError, BadInput, RecursionError) as error:
                raise BadInput(
                    f"{name}, line {number}: {printable(str(error))}. Nothing was imported. "
                    f"Each line must be one JSON object with {_REQUIRED}."
                ) from None
    except UnicodeDecodeError:
        raise BadInput(
            f"{name} is not UTF-8 text. Unpack it, or save it as UTF-8. Nothing was imported."
        ) from None


def _check(line: str, identify: Callable[[str], tuple[str, Redactor]], now: datetime) -> Check:
    if len(line) >= MAX_LINE_LENGTH:
        raise ValueError(f"the line is longer than {MAX_LINE_LENGTH:,} characters")
    # A null is as good as a missing field. A byte order mark may start any line of files that were joined.
    given = msgspec.json.decode(line.removeprefix("\ufeff"), type=dict[str, Any])
    given = {field: value for field, value in given.items() if value is not None}
    for field in _TIMES:
        if field in given:
            given[field] = _time(field, str(given[field]))
    given.setdefault("described", "capabilities" in given)
    check = msgspec.convert(given, Check, strict=False)
    _validate(check, now)

    check.url, redactor = identify(check.url)
    check.region = check.region.strip()
    check.redirect_target = check.redirect_target and mask_url(check.redirect_target)
    for field in SERVER_TEXTS:
        setattr(check, field, redactor.within(getattr(check, field)))
    check.identity_provider = check.identity_provider or identity_provider_of(
        check.url, check.oauth_issuer_host
    )
    return check


def _validate(check: Check, now: datetime) -> None:
    if not 0 < check.attempt < 256:
        raise ValueError(f"attempt is {check.attempt}, and must be from 1 to 255")
    if not check.region.strip():
        raise ValueError("region is empty")
    if not _EARLIEST <= check.round <= now + timedelta(days=1):
        raise ValueError(f"round {check.round:%Y-%m-%d} is in the future or before {_EARLIEST.year}")
    if not _EARLIEST <= check.checked_at <= _LATEST:
        raise ValueError(f"checked_at is not between {_EARLIEST.year} and {_LATEST.year}")
    for field, limit in _LIMITS:
        value = getattr(check, field)
        for number in value if isinstance(value, list) else [value]:
            if number is not None and not 0 <= number < limit:
                raise ValueError(f"{field} is {number}, and must be from 0 to {limit - 1}")
    check.round = check.round.replace(microsecond=0)


def _time(field: str, text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{field} is {text[:40]!r}, not an ISO 8601 time such as 2026-09-01T12:30:00Z"
        ) from None
