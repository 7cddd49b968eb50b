"""Tells the user how a round of checks went, and warns when none of the servers may be checked."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from analytics.discounts.decisions import region_trouble
from analytics.discounts.unreachable import alarm, all_clear, recent_reach, unreachable_rounds
from muster.terminal.hindrances import ALLOW_NETWORKS, is_refused_address
from muster_core.errors import BadInput
from muster_core.records.reasons import OUTCOME_NAMES, REASONS
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.text import counted, printable

_AFTER_A_COUNT = {
    "up": "up",
    "gated": "needing a login",
    "degraded": "answering but unusable",
    "down": "down",
    "unmeasured": "not measured",
    "not checked": "not checked",
}
"""The outcomes' plain names, in the form that reads well after a number."""
_URLS_SHOWN = 20
_TROUBLED = """SELECT region, cause, unwitnessed FROM rounds
WHERE round = {round:DateTime('UTC')} AND (discounted OR unwitnessed > 0) ORDER BY region"""


def refuse_private_list(hosts: Iterable[str], settings: Settings) -> None:
    """Raise BadInput if every host is a private address that Muster is not allowed to check."""
    if all(is_refused_address(host, settings) for host in hosts):
        raise BadInput(
            f"Every endpoint is at a private address, and Muster probes only public ones. {ALLOW_NETWORKS}"
        )


def _troubles(store: Store, round: datetime) -> list[str]:
    """Return a line for each of Muster's own problems in a round of checks, such as a lost network."""
    lines = [region_trouble(row) for row in store.rows(_TROUBLED, round=round)]
    rounds = [row for row in recent_reach(store) if row["round"] <= round and not row["every"]]
    if not rounds or rounds[-1]["round"] != round:
        return lines
    if rounds[-1]["unreachable"]:
        return [alarm(rounds[-1])]
    return [all_clear(rounds[-1]), *lines] if unreachable_rounds(rounds[:-1]) else lines


class RoundSummary:
    """Reads one round's results from the store, and puts them into lines for the terminal."""

    def __init__(self, store: Store, round: datetime, planned: int) -> None:
        self._planned = planned
        self._groups: list[dict[str, Any]] = store.rows(sql(__package__, "round_outcomes"), round=round)
        self._troubles = _troubles(store, round)
        self.refused: int = sum(g["endpoints"] for g in self._groups if g["reason"] == "address_refused")

    def counts(self) -> str:
        """Return a line such as "4 endpoints: 3 up, 1 down"."""
        outcomes: Counter[str] = Counter()
        for group in self._groups:
            outcomes[group["outcome"]] += group["endpoints"]
        outcomes["not checked"] = self._planned - outcomes.total()
        parts = [f"{outcomes[code]:,} {name}" for code, name in _AFTER_A_COUNT.items() if outcomes[code] > 0]
        return f"{counted(self._planned, 'endpoint')}: {', '.join(parts) or 'none was due'}"

    def troubles(self) -> list[str]:
        """Return the lines that report Muster's own problems, such as a lost network, or their end."""
        return [f"  {line}" for line in self._troubles]

    def refusal(self) -> str:
        """Return a line that counts the endpoints skipped for a private IP, and says how to allow them."""
        return (
            f"{counted(self.refused, 'endpoint')} at a private address could not be checked. {ALLOW_NETWORKS}"
        )

    def not_passing(self) -> list[str]:
        """Return lines that give each reason why checks did not pass, followed by the URLs with that reason.

        If there are many such URLs, each reason is followed by their number instead.
        """
        groups = [group for group in self._groups if group["outcome"] not in ("up", "gated")]
        few = sum(group["endpoints"] for group in groups) <= _URLS_SHOWN
        lines = []
        for group in groups:
            reason = REASONS.get(group["reason"])
            meaning = f"{reason.meaning} " if reason else ""
            lines.append(f"  {OUTCOME_NAMES[group['outcome']]}: {meaning}({group['reason']})")
            shown = group["urls"] if few else [counted(group["endpoints"], "endpoint")]
            lines += [f"    {each}" for each in shown]
        return [printable(line) for line in lines]
