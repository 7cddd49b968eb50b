"""Tells our faults from theirs: decides, round after round, whether a region's checks count.

Each decision rests on those before it, so this is the one rule that is not SQL. It does no I/O.
docs/methodology.md states it in words.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analytics.discounts.history import DAY, FAILED, PASSED, UNKNOWN, History, RegionHistory

Mask = NDArray[np.bool_]

MIN_DROPOUTS = 5
MAX_CHANCE = 1e-5
TIMES_EXPECTED = 3
MARGIN = 0.07
BASELINE_ROUNDS = 48
# The baseline starts as if this many providers had been tested, with this many dropouts.
PRIOR = (33, 1)
BLACKOUT_SHARE = 0.9
BLACKOUT_SILENT = 3
LASTING_SECONDS = DAY
LONE_REGION_SECONDS = 7 * DAY


class FirstChecks(NamedTuple):
    """The measured first checks of one region in one round, as parallel arrays."""

    endpoint: NDArray[np.intp]
    provider: NDArray[np.intp]
    passed: Mask
    replied: Mask


class Evidence(NamedTuple):
    providers: int
    dropouts: int
    expected: float
    chance: float
    silent: int
    blackout: bool

    @property
    def mass_failure(self) -> bool:
        return self.blackout or (
            self.dropouts >= MIN_DROPOUTS
            and self.chance < MAX_CHANCE
            and self.dropouts >= TIMES_EXPECTED * self.expected
            and self.dropouts >= self.expected + MARGIN * self.providers
        )


@dataclass
class Judgement:
    """The masks are over providers."""

    evidence: Evidence
    discounted: bool
    cause: str
    away: Mask
    set_aside: Mask
    flagged: bool


class _Providers:
    """How each provider did in a region's round."""

    def __init__(self, history: History, region: RegionHistory, checks: FirstChecks) -> None:
        def count(which: Mask) -> NDArray[np.intp]:
            return np.bincount(checks.provider[which], minlength=len(history.provider_keys))

        # Regions rotate, so a region's first rounds hold only endpoints that it has never checked.
        own = region.endpoints["last"][checks.endpoint]
        anywhere = history.last_anywhere[checks.endpoint]
        last = np.where(own == UNKNOWN, anywhere, own)
        passed_last = count(last == PASSED)
        self.checked = count(np.ones_like(checks.passed)) > 0
        self.tested = passed_last > 0
        self.dropped = 2 * count((last == PASSED) & ~checks.passed) > passed_last
        self.answered = (count(checks.passed) > 0) & ~self.dropped
        self.no_reply = self.checked & (count(checks.replied) == 0)
        self.silent = self.no_reply & (count((last != FAILED) | (anywhere == PASSED)) > 0)
        tested, dropouts = region.baseline.sum(axis=0) + PRIOR
        self._rate = float(dropouts / tested)

    def weigh(self, among: Mask) -> Evidence:
        tested, dropouts, silent, no_reply, checked = (
            int(np.count_nonzero(mask & among))
            for mask in (self.tested, self.dropped, self.silent, self.no_reply, self.checked)
        )
        blackout = (
            no_reply >= max(MIN_DROPOUTS, BLACKOUT_SHARE * checked)
            and silent >= BLACKOUT_SILENT
            and 2 * dropouts >= tested
        )
        chance = binomial_tail(dropouts, tested, self._rate)
        return Evidence(tested, dropouts, tested * self._rate, chance, silent, blackout)


def judge_round(
    history: History, time: int, checks: Mapping[str, FirstChecks], decisions: Mapping[str, bool]
) -> dict[str, Judgement]:
    """Rule on each region's part of the round that starts at `time`, and remember what counted."""
    did = {name: _Providers(history, history.region(name), checks[name]) for name in checks}
    found = {name: _test(history.region(name), did[name], time) for name in checks}
    able_to_see = [seen for seen in found.values() if seen.mass_failure or seen.providers >= MIN_DROPOUTS]
    everywhere = len(able_to_see) > 1 and all(seen.mass_failure for seen in able_to_see)

    judgements = {}
    for name, evidence in found.items():
        discounted = decisions.get(name, evidence.mass_failure)
        cause = "operator" if name in decisions else "fleet" if everywhere else "region"
        away = did[name].dropped | (did[name].silent & evidence.blackout)
        judgements[name] = Judgement(
            evidence, discounted, cause if discounted else "", away, *_set_aside(history, name, time)
        )
        _remember(history, history.region(name), checks[name], did[name], judgements[name], time)
    return judgements


def binomial_tail(successes: int, trials: int, rate: float) -> float:
    """The probability of at least so many successes."""
    if successes == 0:
        return 1.0
    k = np.arange(1, trials + 1)
    logs = trials * math.log1p(-rate) + np.cumsum(np.log((trials - k + 1) / k * (rate / (1 - rate))))
    return min(1.0, float(np.exp(logs[successes - 1 :]).sum()))


def _test(region: RegionHistory, did: _Providers, time: int) -> Evidence:
    """Providers that have stayed away for a day are excused from the test, if the others answer as usual."""
    known = region.providers
    known[did.answered] = (0, time, False)
    evidence = did.weigh(~known["excused"])
    if evidence.mass_failure and did.answered.any():
        lasting = (known["away_since"] > 0) & (known["away_since"] <= time - LASTING_SECONDS)
        others = did.weigh(~known["excused"] & ~lasting)
        if not others.mass_failure and 2 * others.dropouts <= others.providers:
            known["excused"] |= lasting
            return others
    return evidence


def _set_aside(history: History, name: str, time: int) -> tuple[Mask, bool]:
    """The excused providers whose checks from this region are unmeasured, and whether that is in doubt."""
    known = history.region(name).providers
    excused: Mask = known["excused"].copy()
    if not excused.any():
        return excused, False
    reached_elsewhere = np.zeros_like(excused)
    for other, region in history.regions.items():
        if other != name:
            reached_elsewhere |= region.providers["answered_at"] > time - LASTING_SECONDS
    if reached_elsewhere.any():
        return excused & reached_elsewhere, False
    in_doubt = excused & (known["away_since"] > time - LONE_REGION_SECONDS)
    return in_doubt, bool(in_doubt.any())


def _remember(
    history: History,
    region: RegionHistory,
    checks: FirstChecks,
    did: _Providers,
    judgement: Judgement,
    time: int,
) -> None:
    away_since = region.providers["away_since"]
    region.endpoints["seen_at"][checks.endpoint] = time
    if judgement.discounted:
        # A round in which nobody answers says nothing about who is away.
        if did.answered.any():
            away_since[judgement.away & (away_since == 0)] = time
        return
    away_since[did.checked & ~region.providers["excused"]] = 0
    counted = ~judgement.set_aside[checks.provider]
    results = np.where(checks.passed[counted], PASSED, FAILED)
    region.endpoints["last"][checks.endpoint[counted]] = results
    history.last_anywhere[checks.endpoint[counted]] = results
    if judgement.evidence.providers:
        latest = (judgement.evidence.providers, judgement.evidence.dropouts)
        region.baseline = np.vstack([region.baseline, latest])[-BASELINE_ROUNDS:]
