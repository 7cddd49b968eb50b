from collections import Counter

import pytest

from dispatcher.planning.regions import Regions
from dispatcher.running.region_watch import Baselines, RegionWatch, Tally


def silent(lost, of=100):
    """Each check is of a provider of its own, which passed last time."""
    return Tally(checks=of, silent=lost, expected=of, missed=lost, providers=of, dropouts=lost)


def replying(alike, of=100, reason="not_mcp"):
    return Tally(checks=of, reasons=Counter({reason: alike}), expected=of, missed=alike, providers=of)


def watching(baselines=None, regions=None, **tallies):
    watch = RegionWatch(regions or Regions([*tallies]), baselines or Baselines())
    watch.tallies.update(tallies)
    return watch


def letters(regions):
    return "".join(sorted(regions))


@pytest.mark.parametrize(
    ("a", "b", "doubted", "cut_off", "healthy"),
    [
        (Tally(), Tally(), "", "", "ab"),
        (silent(3), silent(0), "", "", "ab"),
        (silent(100), silent(0), "a", "a", "b"),
        (silent(20), silent(10), "a", "a", "b"),
        (silent(5, of=5), silent(0, of=5), "a", "a", "b"),
        (silent(4, of=4), silent(0, of=4), "", "", "b"),
        (silent(100), Tally(), "a", "", "b"),
        # What every region sees, no other try can mend.
        (silent(100), silent(100), "ab", "", "ab"),
        (silent(30), silent(25), "ab", "", "ab"),
        (replying(100), replying(100), "ab", "", "ab"),
        # A reply is the server's own, unless nearly all give the same.
        (replying(50), replying(50), "", "", "ab"),
        (replying(89), replying(0), "", "", "b"),
        (replying(90), replying(0), "a", "a", "b"),
        (replying(90), replying(50), "a", "", "b"),
        (replying(90), replying(60, reason="server_error"), "a", "a", "b"),
    ],
)
def test_how_two_regions_look(a, b, doubted, cut_off, healthy):
    seen = watching(a=a, b=b).outlook("ab")
    assert [*map(letters, (seen.doubted, seen.cut_off, seen.healthy))] == [doubted, cut_off, healthy]


def test_a_region_stays_cut_off_for_the_round_unless_no_other_is_left():
    watch = watching(a=silent(10, of=10), b=silent(0))
    assert watch.outlook("ab").cut_off == {"a"}
    watch.tallies["a"] = silent(10, of=1000)
    assert watch.outlook("ab").cut_off == {"a"}
    alone = watch.outlook("a")
    assert (alone.cut_off, alone.healthy) == (set(), ("a",))


@pytest.mark.parametrize(("live", "healthy"), [("ab", "a"), ("b", "b"), ("", "a")])
def test_a_region_on_trial_gets_further_tries_only_if_no_other_has_workers(live, healthy):
    assert letters(watching(regions=Regions(["a"], ["b"])).outlook(live).healthy) == healthy


def test_a_witness_speaks_for_its_own_region():
    assert watching(a=Tally(witnesses={"name"}), b=Tally()).outlook("ab").witnesses == {("a", "name")}


@pytest.mark.parametrize(("usually", "now", "doubted"), [(2, 30, True), (30, 30, False), (30, 120, True)])
def test_a_region_is_held_to_its_own_recent_rounds(usually, now, doubted):
    baselines = Baselines()
    for _ in range(48):
        watching(baselines, a=silent(usually, of=1000)).close()
    assert bool(watching(baselines, a=silent(now, of=1000)).outlook("a").doubted) == doubted


def test_a_doubted_round_is_not_learned_and_the_third_in_a_row_starts_afresh():
    baselines, remembered = Baselines(), []
    for lost in (0, 0, 50, 0, 50, 50, 50):
        watching(baselines, a=silent(lost)).close()
        remembered.append(len(baselines.rounds["a"]))
    assert remembered == [1, 2, 2, 3, 3, 3, 0]
