"""Gathers the live board, which shows a few servers with their recent rounds and response times."""

from datetime import datetime
from typing import NamedTuple

from analytics.site.cache import PREVIEW_SQL, EndpointStatus, SiteData, per_version
from analytics.site.directory import directory
from analytics.site.present import Present
from muster_core.store.client import sql

SHORT_LIST = 20
STRIP_ROUNDS = 30


class Recent(NamedTuple):
    """Holds what the board shows of one endpoint besides its state."""

    rounds: list[tuple[datetime, str]]
    """The start and the verdict of its latest rounds, the oldest first."""
    took_ms: float | None
    """How long the check took that passed its latest measured round."""
    findings: list[str]


class Board(NamedTuple):
    endpoints: list[EndpointStatus]
    present: Present
    recent: dict[str, Recent]
    is_whole_list: bool


@per_version
def board(data: SiteData) -> Board:
    """Return the board of the servers that are watched at their own interval, and of the others if few."""
    current = directory(data).current
    watched = {url for (url,) in data.store.stream(sql(__package__, "watched"))}
    endpoints = [each for each in current if each.url in watched]
    if len(current) - len(endpoints) <= SHORT_LIST:
        endpoints = current
    return Board(
        endpoints, Present(data, endpoints), _recent(data, endpoints), len(endpoints) == len(current)
    )


def _recent(data: SiteData, endpoints: list[EndpointStatus]) -> dict[str, Recent]:
    recent = {each.url: Recent([], None, []) for each in endpoints}
    if not endpoints:
        return recent
    rows = data.rows("board", PREVIEW_SQL, urls=[*recent], most=STRIP_ROUNDS)
    passes = {row["url"]: row["passed_in"] for row in rows if data.endpoints[row["url"]].available}
    timed = data.rows("board_times", urls=[*passes], rounds=[*passes.values()]) if passes else []
    took = {row["url"]: row["total_ms"] for row in timed}
    for row in rows:
        rounds = [*zip(row["starts"], row["verdicts"], strict=True)]
        recent[row["url"]] = Recent(rounds, took.get(row["url"]), row["findings"])
    return recent
