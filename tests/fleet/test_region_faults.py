from analytics.build.analyze import analyze
from dispatcher.planning.regions import record_regions
from tests.rig import until


def share(rig, planned, region):
    query = (
        "SELECT count() FROM planned_checks"
        " WHERE round = parseDateTimeBestEffort({at:String}) AND region = {r:String}"
    )
    return rig.store.value(query, at=planned["round"], r=region)


def test_a_region_without_workers_hands_over_its_share_and_gets_it_back(make_rig):
    rig = make_rig()
    rig.add_providers(30)
    _, doomed = rig.workers("a", "b")
    rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 30}
    assert share(rig, rig.planned(1), "b") > 0

    doomed.kill()
    until(lambda: "b" not in {worker.region for worker in rig.broker.workers(4)})
    without = rig.next_round()
    assert rig.verdicts(without) == {"pass": 30}
    assert share(rig, without, "b") == 0
    until(lambda: rig.broker.queued("b") == 0)

    rig.workers("b")
    # If the kill cost the region two rounds, it is on trial until a good round has been analysed.
    until(lambda: rig.verdicts(rig.next_round()) and "b" in rig.next_round()["healthy"])
    back = rig.next_round()
    assert rig.verdicts(back) == {"pass": 30}
    assert share(rig, back, "b") > 0
    assert rig.store.value("SELECT countIf(verdict = 'fail') FROM verdicts") == 0


def test_a_region_that_keeps_being_discounted_is_put_on_trial_until_it_is_healthy(make_rig):
    rig = make_rig(round_seconds=5)
    rig.add_providers(120)
    rig.workers("a", "b")
    rig.start("analytics")
    rig.start("dispatcher")
    rig.verdicts(rig.planned(2))

    rig.cut_off.add("b")
    until(lambda: rig.next_round()["on_trial"] == ["b"])
    on_trial = rig.logged("Planned a round.")[-1]
    assert rig.verdicts(on_trial) == {"pass": 120}
    assert share(rig, on_trial, "b") == 30
    query = "SELECT measured FROM rounds WHERE round = parseDateTimeBestEffort({at:String}) AND region = 'b'"
    assert rig.store.value(query, at=on_trial["round"]) == 30

    rig.cut_off.clear()
    until(lambda: rig.next_round()["healthy"] == ["a", "b"])
    assert rig.verdicts(rig.logged("Planned a round.")[-1]) == {"pass": 120}
    assert rig.store.value("SELECT countIf(verdict = 'fail') FROM verdicts") == 0


def test_a_region_that_loses_its_network_or_its_workers_in_mid_round_costs_no_coverage(make_rig):
    rig = make_rig(round_seconds=9, concurrency=3)
    rig.add([rig.url(f"provider-{n}.test", "failing" if n < 6 else "modern") for n in range(45)])
    *_, doomed = rig.workers("a", "b", "c")
    rig.resolvers["b"] = lambda name: None if rig.broker.round_state().sequence == 2 else rig.address_of(name)
    rig.start("dispatcher", "--rounds", "5")

    until(lambda: len(rig.logged("Closed a round.")) >= 3)
    seen = len(rig.visits)
    until(lambda: len(rig.visits) > seen + 10, every=0.02)
    doomed.kill()

    assert [rig.verdicts(rig.planned(number)) for number in range(1, 6)] == [{"pass": 39, "fail": 6}] * 5
    assert rig.store.rows("SELECT region FROM rounds WHERE discounted") == [{"region": "b"}]


def test_a_failure_is_confirmed_from_another_region(make_rig):
    rig = make_rig(round_seconds=30)
    rig.add([rig.url(f"provider-{n}.test", "failing" if n < 4 else "modern") for n in range(40)])
    rig.workers("a", "b", "c")
    rig.start("dispatcher")

    assert rig.verdicts(rig.planned(1)) == {"pass": 36, "fail": 4}
    confirmed = rig.store.rows(
        "SELECT uniqExact(region) AS regions FROM checks GROUP BY url HAVING max(attempt) = 2"
    )
    assert confirmed == [{"regions": 2}] * 4


def test_a_region_joins_with_its_worker_and_is_expected_until_it_is_retired(make_rig, muster):
    rig = make_rig()
    rig.add_providers(4)
    _, leaving = rig.workers("a", "b")
    rig.start("dispatcher")
    rig.planned(1)

    def run(*arguments):
        return muster(*arguments, clickhouse_url=rig.store.url, redis_url=rig.broker.url)

    assert "still has workers" in run("regions", "retire", "b").stderr
    leaving.process.terminate()
    leaving.process.wait()
    assert run("regions").stdout.splitlines()[-1].split() == ["b", "0", "no", "workers"]
    assert run("status").returncode == 1

    assert run("regions", "retire", "b").returncode == 0
    assert [line.split()[0] for line in run("regions", "list").stdout.splitlines()] == ["Region", "a"]
    # No analytics role runs here, and a round that waits too long for its analysis is not healthy.
    until(lambda: analyze(rig.store) and run("status").returncode == 0)


def test_a_dispatcher_that_starts_first_waits_for_a_worker_and_not_for_a_region_that_is_gone(make_rig):
    rig = make_rig()
    rig.add_providers(4)
    record_regions(rig.store, ["gone"], "joined")
    rig.start("dispatcher")
    until(lambda: rig.logged("Leading, and waiting for the first worker."))
    rig.workers("a")
    assert rig.verdicts(rig.planned(1)) == {"pass": 4}
