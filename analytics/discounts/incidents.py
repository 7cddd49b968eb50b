"""Groups the failures that happen together into incidents.

An incident is a real outage that several endpoints share, so its failures count as downtime. There are three
kinds: many providers on one hosting platform fail, many providers fail for one reason, or most of one
provider's endpoints fail. Only endpoints that passed in the last week are considered, so that servers which
have long been dead do not start an incident.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from analytics.discounts.checks import Checks, Mask, Numbers, commonest_by, count_by
from analytics.discounts.history import History
from analytics.discounts.platforms import LEAST_SHARE, failing_platforms, platforms_of
from analytics.discounts.verdicts import Settled
from muster_core.method.dropouts import MIN_DROPOUTS
from muster_core.method.tries import DAY

MIN_ENDPOINTS = 3
SHARE_FOR_A_REASON = 0.05
_WORKING_DAYS = 7


class Subject(NamedTuple):
    """Names what the failures of an incident have in common. Exactly one of the three fields is set."""

    provider: str = ""
    platform: str = ""
    reason: str = ""


class _Providers(NamedTuple):
    """Sums up one round of checks for each provider, which is a group of endpoints such as a domain.

    `judged` counts the provider's recently working endpoints that passed or failed, and `failing` counts
    those that failed. `platform` is their commonest hosting platform, and `reason` their commonest reason for
    failing.
    """

    judged: Numbers
    failing: Numbers
    platform: Numbers
    reason: Numbers
    of_failing: Numbers
    """For each endpoint, the index of its provider if the endpoint failed, and otherwise -1."""


class Incidents:
    """Follows incidents, which are outages that several endpoints share, through one day.

    `rows` has a row for each incident, and starts with those that were still open the day before. `Checks`
    refers to providers and reasons by their index in the lists `providers` and `reasons`.
    """

    def __init__(
        self,
        history: History,
        rows: list[dict[str, Any]],
        providers: Sequence[str],
        reasons: Sequence[str],
    ) -> None:
        self.rows = rows
        self._open = {
            Subject(row["provider"], row["platform"], row["reason"]): row
            for row in rows
            if row["ended_at"] is None
        }
        self._history, self._providers, self._reasons = history, providers, reasons
        self._provider_numbers = {name: number for number, name in enumerate(providers)}

    def note(self, time: int, checks: Checks, settled: Settled) -> None:
        """Open, extend and close shared outages (incidents), given which endpoints failed one round."""
        seen = self._survey(time, checks, settled)
        down = dict(self._find(seen))
        for subject, members in down.items():
            if subject not in self._open:
                blank: dict[str, Any] = {
                    "started_at": time,
                    "ended_at": None,
                    "providers": 0,
                    "endpoints": 0,
                    "failed_rounds": 0,
                    "members": [],
                }
                self.rows.append(self._open.setdefault(subject, subject._asdict() | blank))
            row = self._open[subject]
            row["failed_rounds"] += 1
            row["providers"] = max(row["providers"], len(members))
            row["endpoints"] = max(row["endpoints"], int(seen.failing[members].sum()))
            failing = self._history.endpoint_keys[np.isin(seen.of_failing, members)]
            row["members"] = sorted({*row["members"], *failing.tolist()})
        for subject in [
            subject for subject in self._open if subject not in down and self._is_over(subject, seen)
        ]:
            self._open.pop(subject)["ended_at"] = time

    def open_providers(self) -> list[str]:
        """Return the names of the providers that are in an ongoing outage of most of their endpoints."""
        return [subject.provider for subject in self._open if subject.provider]

    def retire(self, provider: str, time: int) -> None:
        """End the record of a provider's outage, because none of its endpoints is checked any more.

        The record would otherwise stay open for ever, since only a passing check ends an outage.
        """
        if time > self._open[Subject(provider)]["started_at"]:
            self._open.pop(Subject(provider))["ended_at"] = time

    def _survey(self, time: int, checks: Checks, settled: Settled) -> _Providers:
        known, size = self._history.endpoints, len(self._history.provider_keys)
        working = known["passed_at"] >= max(1, (time // DAY - _WORKING_DAYS + 1) * DAY)
        judged, failing = working & (settled.passed | settled.failed), working & settled.failed
        provider = np.zeros(len(known), np.intp)
        provider[checks.endpoint] = checks.provider
        verdicts, fails = count_by(provider, judged, size), count_by(provider, failing, size)
        telling = np.flatnonzero(np.where((2 * fails > verdicts)[provider], failing, judged))
        failures = checks.where(settled.counts & failing[checks.endpoint])
        # An endpoint's checks come in the order of their attempts.
        _, first = np.unique(failures.endpoint, return_index=True)
        return _Providers(
            verdicts,
            fails,
            platforms_of(self._history, telling, provider[telling]),
            commonest_by(failures.provider[first], failures.reason[first], self._reasons, size),
            np.where(failing, provider, -1),
        )

    def _find(self, seen: _Providers) -> Iterator[tuple[Subject, Numbers]]:
        """Yield each shared outage (incident) that this round shows, with the indexes of its providers.

        A provider that fails along with many others, on one hosting platform or for one reason, is part of
        that wider incident. It gets no incident of its own, unless one was open already.
        """
        judged, down = seen.judged > 0, 2 * seen.failing > seen.judged
        left = down.copy()

        def goes_on(subject: Subject, members: Mask, least: float) -> bool:
            """Say whether an open incident still has enough failing providers to stay open.

            Half as many as it took to open it (`least`) are enough, so that it does not keep closing and
            opening.
            """
            return subject in self._open and 2 * int(members.sum()) >= max(MIN_DROPOUTS, least)

        failed = failing_platforms(seen.platform[judged], down[judged])
        for number in np.unique(seen.platform[down & (seen.platform > 0)]):
            subject, hosted = (
                Subject(platform=self._history.platforms[number]),
                judged & (seen.platform == number),
            )
            if number in failed or goes_on(subject, hosted & down, LEAST_SHARE * np.count_nonzero(hosted)):
                yield subject, np.flatnonzero(hosted & down)
                left &= ~hosted
        least = max(MIN_DROPOUTS, SHARE_FOR_A_REASON * np.count_nonzero(judged))
        for number in np.unique(seen.reason[left]):
            subject, alike = Subject(reason=self._reasons[number]), left & (seen.reason == number)
            if np.count_nonzero(alike) >= least or goes_on(subject, alike, least):
                yield subject, np.flatnonzero(alike)
                left &= ~alike
        for number in np.flatnonzero(down & (seen.failing >= MIN_ENDPOINTS)).tolist():
            if (subject := Subject(self._providers[number])) in self._open or left[number]:
                yield subject, np.array([number])

    def _is_over(self, subject: Subject, seen: _Providers) -> bool:
        """Say whether a shared outage (incident) has ended, given that this round did not show it.

        The incident stays open if none of the endpoints concerned was measured in the round.
        """
        if subject.provider:
            number = self._provider_numbers.get(subject.provider)
            return number is not None and bool(0 < seen.judged[number] >= 2 * seen.failing[number])
        platforms = self._history.platforms
        on_it = subject.platform not in platforms[1:] or seen.platform == platforms.index(subject.platform)
        return bool((on_it & (seen.judged > 0)).any())
