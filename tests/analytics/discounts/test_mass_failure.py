"""The mass-failure test by itself, one endpoint to a provider unless said otherwise."""

from math import comb

import numpy as np
import pytest

from analytics.discounts.checks import Checks
from analytics.discounts.history import History
from analytics.discounts.verdicts import settle_round
from muster_core.method.dropouts import binomial_tail
from muster_core.method.tries import DAY

HOUR = 3600
EVERYONE = range(10_000)


class Fleet:
    """Hourly rounds with rotating regions and a working resolver. The memory is archived every midnight."""

    def __init__(self, regions, providers=range(300)):
        self.regions, self.providers = regions, np.array(providers)
        self.history, self.time = History(), 20_000 * DAY

    def round(self, down=(), replying=False, decisions=None, **lost):
        endpoints = np.arange(len(self.providers))
        if self.time % DAY == 0:
            self.history = History.from_bytes(self.history.to_bytes())
            self.history.begin_day(self.time, endpoints.astype(np.uint64), np.arange(300, dtype=np.uint64))
        region = (endpoints + self.time // HOUR) % len(self.regions)
        failed = np.isin(endpoints, down)
        for name, own in lost.items():
            failed |= (region == self.regions.index(name)) & np.isin(endpoints, own)
        silent, none = failed & (not replying), np.zeros_like(endpoints)
        checks = Checks(
            endpoints,
            self.providers,
            region,
            attempt=none + 1,
            reason=none,
            platform=none,
            passed=~failed,
            failed=failed,
            replied=~silent,
            silent=silent,
            unresolved=silent,
            named=none == 0,
            witnessed=silent,
            plain_reply=none,
            last_region=none > 0,
            control_reply=none,
            control_genuine=none > 0,
        )
        judgements = settle_round(self.history, self.time, checks, self.regions, decisions or {}).regions
        self.time += HOUR
        return judgements

    def rounds(self, count, **trouble):
        return [self.round(**trouble) for _ in range(count)]


def causes(judgements):
    return {region: judgement.cause for region, judgement in judgements.items() if judgement.cause}


@pytest.mark.parametrize("clean_rounds", [0, 1, 2, 10])
def test_a_blackout_is_discounted_however_little_the_region_has_seen(clean_rounds):
    fleet = Fleet("abc")
    fleet.rounds(clean_rounds)
    assert causes(fleet.round(b=EVERYONE)) == {"b": "region"}


def test_a_region_that_joins_is_held_against_what_the_others_saw():
    fleet = Fleet("ab")
    fleet.rounds(4)
    fleet.regions = "abc"
    assert causes(fleet.round(c=range(90))) == {"c": "region"}


def test_a_fault_that_every_region_sees_is_the_fleets():
    fleet = Fleet("abc")
    fleet.rounds(6)
    assert causes(fleet.round(down=range(90))) == dict.fromkeys("abc", "fleet")


def test_one_provider_counts_however_many_endpoints_it_has():
    fleet = Fleet("a", [0] * 2000 + list(range(1, 20)))
    fleet.rounds(3)
    assert causes(fleet.round(down=range(2000))) == {}


def test_a_first_round_counts_when_servers_reply_or_are_too_few_to_tell():
    assert causes(Fleet("a").round(down=EVERYONE, replying=True)) == {}
    assert causes(Fleet("a", range(4)).round(down=EVERYONE)) == {}
    assert causes(Fleet("a", range(5)).round(down=EVERYONE)) == {"a": "region"}


def test_a_blackout_is_discounted_when_only_a_few_providers_were_working():
    fleet = Fleet("a", range(7))
    fleet.rounds(3, down=range(4))
    assert causes(fleet.round(a=EVERYONE)) == {"a": "region"}


def test_new_dead_servers_on_a_list_of_dead_ones_are_no_blackout():
    fleet = Fleet("a", range(200))
    fleet.round(down=range(10, 200), replying=True)
    fleet.rounds(23, down=range(10, 200))
    fleet.providers = np.arange(220)
    assert causes(fleet.round(down=range(10, 220))) == {}


def test_a_blackout_never_becomes_the_new_normal():
    fleet = Fleet("a")
    fleet.rounds(3)
    assert all(judgements["a"].cause for judgements in fleet.rounds(10 * 24, a=EVERYONE))
    assert causes(fleet.round()) == {}


def test_providers_that_only_one_region_has_lost_leave_its_test_after_a_day():
    fleet = Fleet("abc")
    fleet.rounds(6)
    rounds = [judgements["a"] for judgements in fleet.rounds(30, a=range(60))]
    assert [judgement.cause for judgement in rounds] == ["region"] * 24 + [""] * 6
    assert rounds[-1].evidence.providers == 80 and not rounds[-1].set_aside.any()
    assert causes(fleet.round(a=range(120))) == {"a": "region"}
    assert fleet.rounds(9)[-1]["a"].evidence.providers == 100


def test_a_drop_that_lasts_ends_the_discounts_even_if_few_providers_are_left():
    fleet = Fleet("a")
    fleet.rounds(6)
    assert [bool(causes(each)) for each in fleet.rounds(26, a=range(280))] == [True] * 24 + [False] * 2


def test_failures_with_a_reply_are_no_dropouts():
    fleet = Fleet("abc")
    fleet.rounds(6)
    assert causes(fleet.round(down=EVERYONE, replying=True)) == {}


def test_providers_that_no_region_reaches_count_after_a_day():
    fleet = Fleet("abc")
    fleet.rounds(6)
    rounds = fleet.rounds(30, down=range(60))
    assert [len(causes(judgements)) for judgements in rounds] == [3] * 24 + [0] * 6
    assert not any(judgement.set_aside.any() for judgements in rounds for judgement in judgements.values())


def test_a_lone_region_sets_them_aside_until_seven_days_have_passed():
    fleet = Fleet("a")
    fleet.rounds(6)
    rounds = [judgements["a"] for judgements in fleet.rounds(7 * 24 + 2, a=range(60))]
    states = [(judgement.cause, judgement.set_aside.sum()) for judgement in rounds]
    assert states == [("region", 0)] * 24 + [("", 60)] * 144 + [("", 0)] * 2


def test_what_was_seen_over_a_week_ago_is_not_held_against_a_round():
    fleet = Fleet("a")
    fleet.rounds(24)
    fleet.time += 60 * DAY
    assert causes(fleet.round(down=range(60))) == {}


def test_the_operator_overrules_either_way():
    fleet = Fleet("ab")
    fleet.rounds(4)
    assert causes(fleet.round(a=EVERYONE, decisions={"a": "", "b": "operator"})) == {"b": "operator"}


@pytest.mark.parametrize(("k", "n", "p"), [(0, 0, 0.1), (5, 5, 0.03), (7, 300, 0.01), (1, 400, 0.9)])
def test_the_tail_is_binomial(k, n, p):
    exact = sum(comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(k, n + 1))
    assert binomial_tail(k, n, p) == pytest.approx(exact)
