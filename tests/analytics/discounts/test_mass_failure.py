"""The mass-failure test by itself, one endpoint to a provider unless said otherwise."""

from math import comb

import numpy as np
import pytest

from analytics.discounts.history import DAY, History
from analytics.discounts.mass_failure import FirstChecks, binomial_tail, judge_round

HOUR = 3600
EVERYONE = range(10_000)


class Fleet:
    """Hourly rounds with rotating regions. The memory goes through its archive every midnight."""

    def __init__(self, regions, providers=range(300)):
        self.regions, self.providers = regions, np.array(providers)
        self.history, self.time = History(), 20_000 * DAY

    def round(self, down=(), replying=False, decisions=None, **lost):
        endpoints = np.arange(len(self.providers))
        if self.time % DAY == 0:
            self.history = History.from_bytes(self.history.to_bytes())
            self.history.begin_day(self.time, endpoints.astype(np.uint64), np.arange(300, dtype=np.uint64))
        checks = {}
        for place, region in enumerate(self.regions):
            own = endpoints[(endpoints + self.time // HOUR) % len(self.regions) == place]
            passed = ~np.isin(own, [*down, *lost.get(region, ())])
            checks[region] = FirstChecks(own, self.providers[own], passed, passed | replying)
        judgements = judge_round(self.history, self.time, checks, decisions or {})
        self.time += HOUR
        return judgements

    def rounds(self, count, **trouble):
        return [self.round(**trouble) for _ in range(count)]


def causes(judgements):
    return {region: judgement.cause for region, judgement in judgements.items() if judgement.discounted}


@pytest.mark.parametrize("clean_rounds", [0, 1, 2, 10])
def test_a_blackout_is_discounted_however_little_the_region_has_seen(clean_rounds):
    fleet = Fleet("abc")
    fleet.rounds(clean_rounds)
    assert causes(fleet.round(b=EVERYONE)) == {"b": "region"}


def test_a_region_that_joins_is_held_against_what_the_others_saw():
    fleet = Fleet("ab")
    fleet.rounds(4)
    fleet.regions = "abc"
    assert causes(fleet.round(c=range(90), replying=True)) == {"c": "region"}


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
    assert all(judgements["a"].discounted for judgements in fleet.rounds(10 * 24, a=EVERYONE))
    assert causes(fleet.round()) == {}


def test_providers_that_only_one_region_has_lost_are_set_aside_there_after_a_day():
    fleet = Fleet("abc")
    fleet.rounds(6)
    rounds = fleet.rounds(30, a=range(60))
    assert [judgements["a"].discounted for judgements in rounds] == [True] * 24 + [False] * 6
    assert np.flatnonzero(rounds[-1]["a"].set_aside).tolist() == list(range(60))
    assert not rounds[-1]["a"].flagged
    assert not fleet.rounds(3)[-1]["a"].set_aside.any()


def test_providers_that_no_region_reaches_count_after_a_day():
    fleet = Fleet("abc")
    fleet.rounds(6)
    rounds = fleet.rounds(30, down=range(60))
    assert [len(causes(judgements)) for judgements in rounds] == [3] * 24 + [0] * 6
    assert not any(judgement.set_aside.any() for judgements in rounds for judgement in judgements.values())


def test_a_lone_region_flags_them_until_seven_days_have_passed():
    fleet = Fleet("a")
    fleet.rounds(6)
    rounds = [judgements["a"] for judgements in fleet.rounds(7 * 24 + 2, a=range(60))]
    states = [(judgement.discounted, judgement.flagged, judgement.set_aside.sum()) for judgement in rounds]
    assert states == [(True, False, 0)] * 24 + [(False, True, 60)] * 144 + [(False, False, 0)] * 2


def test_what_was_seen_over_a_week_ago_is_not_held_against_a_round():
    fleet = Fleet("a")
    fleet.rounds(24)
    fleet.time += 60 * DAY
    assert causes(fleet.round(down=range(60))) == {}


def test_the_operator_overrules_either_way():
    fleet = Fleet("ab")
    fleet.rounds(4)
    assert causes(fleet.round(a=EVERYONE, decisions={"a": False, "b": True})) == {"b": "operator"}


@pytest.mark.parametrize(("k", "n", "p"), [(0, 0, 0.1), (5, 5, 0.03), (7, 300, 0.01), (1, 400, 0.9)])
def test_the_tail_is_binomial(k, n, p):
    exact = sum(comb(n, i) * p**i * (1 - p) ** (n - i) for i in range(k, n + 1))
    assert binomial_tail(k, n, p) == pytest.approx(exact)
