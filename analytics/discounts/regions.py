"""Decides which of each region's checks in a round count towards uptime.

A region's round is discounted, so that none of its checks counts, when the fault is probably ours. A recorded
decision comes first. It is either the operator's, or that of the dispatcher, which discounts a region that
passes servers which are down. Otherwise a round is discounted if a captive portal answered for the servers or
if too many providers failed at once, unless the control URL (an address that should always answer) shows that
our network worked. Discounting drops passes as well as failures, so that it cannot inflate uptime.

Two kinds of single check are dropped from a round that counts. One is a check that got no reply while nothing
showed that our own network worked (it has no witness). The other is a check of a provider that the only
working region has not reached for over a day (the provider is set aside).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analytics.discounts.checks import Checks, Mask, Numbers, any_by
from analytics.discounts.control import is_cleared, learn_normal_reply, vouched_checks
from analytics.discounts.history import FAILED, PASSED, History, RegionHistory
from analytics.discounts.mass_failure import Evidence, RegionTest, portal_reply
from muster_core.method.dropouts import BASELINE_ROUNDS, MIN_DROPOUTS
from muster_core.method.tries import DAY

LONE_REGION_SECONDS = 7 * DAY


@dataclass
class Judgement:
    """Says whether one region's checks in one round count towards uptime, and holds the evidence.

    `away` marks the providers that the region did not reach, and `set_aside` marks the providers whose checks
    do not count because the region has not reached them for over a day.
    """

    evidence: Evidence
    cause: str
    """Why none of the region's checks in this round count towards uptime, or "" if the round counts."""
    unwitnessed: int
    away: Mask
    set_aside: Mask
    affected: Numbers
    """The indexes of the endpoints that are affected by the decision on whether a region's checks count.

    If the whole round does not count, or the operator decided, these are all the endpoints that the region
    checked. Otherwise they are those that gave no reply while nothing showed that our own network worked.
    """


def judge_regions(
    history: History, time: int, checks: Checks, regions: Sequence[str], decisions: Mapping[str, str]
) -> tuple[dict[str, Judgement], Mask]:
    """Decide which checks of a round count towards uptime, leaving out those that our own faults spoilt.

    Return the decision for each region and a mask of the checks that count, and update `history`. `regions`
    gives the name for each region's index, or "" for a region that has no part in this round. `decisions` has
    what the operator or the dispatcher has already decided for a region: the reason why its checks do not
    count, or "" if the operator has ruled that they do.
    """
    own = {name: checks.region == number for number, name in enumerate(regions) if name}
    firsts = {name: checks.where(mask & (checks.attempt == 1)) for name, mask in own.items()}
    tests = {name: RegionTest(history, history.region(name), firsts[name]) for name in own}
    found = {name: test.run(time) for name, test in tests.items()}
    portals = _portals(history, checks, own, firsts)
    doubted = portals | {name for name in own if found[name].mass_failure}
    vouched = vouched_checks(history, checks, own)
    cleared = {name for name in doubted if is_cleared(history, checks, own[name], vouched)}
    able_to_see = [seen for seen in found.values() if seen.mass_failure or seen.providers >= MIN_DROPOUTS]
    everywhere = len(able_to_see) > 1 and all(seen.mass_failure for seen in able_to_see)

    judgements, counts = {}, np.zeros_like(checks.passed)
    for name, mask in own.items():
        evidence, test = found[name], tests[name]
        unwitnessed = _unwitnessed(checks, mask)
        usable = mask & (checks.passed | checks.failed) & ~unwitnessed
        if name in decisions:
            cause, usable = decisions[name], mask & (checks.passed | checks.failed)
        elif name in portals - cleared:
            cause = "portal"
        elif name in doubted - cleared:
            cause = "fleet" if everywhere else "region"
        else:
            cause = "no_witness" * bool(unwitnessed.any() and not usable.any())
        away = test.dropped | (test.silent & evidence.blackout) | (test.checked & (name in portals))
        affected = np.unique(checks.endpoint[mask if cause or name in decisions else unwitnessed])
        judgements[name] = Judgement(
            evidence, cause, int(np.count_nonzero(unwitnessed)), away, np.zeros_like(away), affected
        )
        if not cause and usable.any():
            counts |= usable
            history.region(name).counted_at = time
    for name, judgement in judgements.items():
        confirmed = any_by(checks.provider, own[name] & vouched, len(history.provider_keys))
        judgement.set_aside = _set_aside(history, name, time) & ~confirmed
        counts &= ~(own[name] & judgement.set_aside[checks.provider])
        counted, region = checks.where(own[name] & counts), history.region(name)
        _remember(region, counted, tests[name], judgement, time)
        # Neither an outage that the control URL confirmed nor a portal's reply may become the usual thing.
        if (
            not judgement.cause
            and judgement.evidence.providers
            and (name not in cleared or name in decisions)
        ):
            latest = (judgement.evidence.providers, judgement.evidence.dropouts)
            region.baseline = np.vstack([region.baseline, latest])[-BASELINE_ROUNDS:]
        if name not in doubted:
            learn_normal_reply(region, counted)
    return judgements, counts


def _portals(history: History, checks: Checks, own: dict[str, Mask], firsts: dict[str, Checks]) -> set[str]:
    """Return the regions in which a login portal or a filter answered in the servers' place.

    A region's few servers can all answer alike by chance. So a region is not named if other regions got the
    same reply from most of the same endpoints.
    """
    replies = {name: reply for name in own if (reply := portal_reply(history, firsts[name]))}
    clear = ~np.logical_or.reduce([np.zeros_like(checks.passed), *(own[name] for name in replies)])

    def is_borne_out(first: Checks, reply: int) -> bool:
        again = any_by(checks.endpoint, clear & (checks.plain_reply == reply), len(history.endpoints))
        return bool(again[first.endpoint[first.plain_reply == reply]].mean() > 0.5)

    return {name for name, reply in replies.items() if not is_borne_out(firsts[name], reply)}


def _unwitnessed(checks: Checks, own: Mask) -> Mask:
    """Select the region's checks that got no reply while nothing showed that our own network worked.

    Any reply to another check from the region is such evidence. For a DNS failure, it takes another name that
    was resolved.
    """
    heard = (own & checks.replied).any()
    looked_up = checks.named & (checks.replied | (checks.failed & checks.silent))
    resolved = (own & looked_up & ~checks.unresolved).any()
    return own & checks.silent & ~checks.witnessed & ~np.where(checks.unresolved, resolved, heard)


def _set_aside(history: History, name: str, time: int) -> Mask:
    """Select the providers whose checks do not count, because the only working region cannot reach them.

    This applies from one day to one week after they stopped answering. If another region works, it can
    confirm the failures, so no provider is selected.
    """
    known = history.region(name).providers
    alone = all(other == name or region.counted_at <= time - DAY for other, region in history.regions.items())
    doubtful: Mask = known["excused"] & (known["away_since"] > time - LONE_REGION_SECONDS)
    return doubtful & alone


def _remember(
    region: RegionHistory, counted: Checks, test: RegionTest, judgement: Judgement, time: int
) -> None:
    """Record which providers a region could not reach, and how each endpoint did on its first try there."""
    region.seen_at, away_since = time, region.providers["away_since"]
    if judgement.cause:
        # A round in which nobody answers says nothing about who is away.
        if test.answered.any() and judgement.cause not in ("portal", "false_passes"):
            away_since[judgement.away & (away_since == 0)] = time
        return
    away_since[test.checked & ~region.providers["excused"]] = 0
    first = counted.attempt == 1
    region.last[counted.endpoint[first]] = np.where(counted.passed[first], PASSED, FAILED)
