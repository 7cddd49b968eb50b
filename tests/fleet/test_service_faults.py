import itertools

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.service import _POLL_SECONDS
from muster_core.broker.client import RoundState
from tests.rig import start_of, until


def starts(rig):
    return [start_of(line) for line in rig.logged("Planned a round.")]


def stop(dispatcher):
    """Let a dispatcher end by itself, so that its log names every round that it has planned."""
    dispatcher.process.terminate()
    dispatcher.process.wait()
    dispatcher.kill()  # This waits for the end of the log.


def test_rounds_go_on_while_clickhouse_is_away_and_all_results_arrive(make_rig):
    rig = make_rig(round_seconds=5)
    rig.add_providers(10)
    (worker,) = rig.workers("a")
    dispatcher = rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 10}

    rig.stop_store()
    away = [rig.next_round(), rig.next_round()]
    until(lambda: away[-1]["round"] in [line["round"] for line in rig.logged("Closed a round.")])
    worker.kill()
    dispatcher.kill()
    rig.workers("a")
    rig.start("dispatcher")
    away.append(rig.next_round())
    until(lambda: away[-1]["round"] in [line["round"] for line in rig.logged("Closed a round.")])
    spool = rig.settings.home / "spool"
    assert list(spool.glob("worker/raw_checks.*")) and list(spool.glob("dispatcher/raw_plans.*"))

    rig.start_store()
    until(lambda: not list(spool.glob("*/*.gz")))
    assert [rig.verdicts(planned) for planned in away] == [{"pass": 10}] * 3


def test_every_role_reconnects_after_redis_restarts_empty(make_rig):
    rig = make_rig(round_seconds=8)
    rig.add_providers(12)
    workers = rig.workers("a", "b")
    dispatcher = rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 12}

    rig.stop_redis()
    until(
        lambda: (
            "Dispatching failed" in dispatcher.log.read_text() or "lease failed" in dispatcher.log.read_text()
        )
    )
    rig.start_redis()
    until(lambda: len(rig.broker.workers(2)) == 2)
    planned = rig.next_round(after=_POLL_SECONDS)  # By then the dispatcher has seen both heartbeats too.

    assert planned["healthy"] == ["a", "b"]
    assert rig.verdicts(planned) == {"pass": 12}
    assert all(role.process.poll() is None for role in [dispatcher, *workers])
    assert all(later - earlier >= 8 for earlier, later in itertools.pairwise(starts(rig)))


def test_a_second_dispatcher_takes_up_the_round_of_a_killed_one(make_rig):
    rig = make_rig(round_seconds=24)
    rig.add([rig.url("gateway.test", name=number) for number in range(8)])
    rig.workers("a")
    first = rig.start("dispatcher")
    until(lambda: rig.logged("Leading."))
    second = rig.start("dispatcher")
    planned = rig.planned(1)
    until(lambda: len(rig.checks_of("/modern")) >= 2)
    first.kill()

    assert rig.verdicts(planned) == {"pass": 8}
    stop(second)
    assert rig.logged("Took up the round.")[0]["checks_left"] > 0
    assert sum(visit.at < start_of(planned) + 24 for visit in rig.checks_of("/modern")) <= 8 + 2
    assert len({visit.target for visit in rig.checks_of("/modern")}) == 8
    assert len(starts(rig)) == len(set(starts(rig))) == rig.store.value("SELECT count() FROM plans")


def test_two_dispatchers_plan_each_round_once_and_none_is_made_up_for(make_rig):
    rig = make_rig(round_seconds=3)
    rig.add_providers(5)
    rig.workers("a")
    pair = [rig.start("dispatcher"), rig.start("dispatcher")]
    until(lambda: rig.logged("Another dispatcher leads. Standing by."))
    rig.verdicts(rig.next_round())
    for dispatcher in pair:
        dispatcher.kill()
    last = starts(rig)[-1]
    until(lambda: rig.broker.redis.time()[0] > last + 3 * 3)
    third = rig.start("dispatcher")
    rig.next_round()
    assert rig.verdicts(rig.next_round()) == {"pass": 5}
    stop(third)

    gaps = [later - earlier for earlier, later in itertools.pairwise(starts(rig))]
    assert min(gaps) >= 3 and max(gaps) > 3 * 3
    assert len(rig.checks_of("/modern")) <= 5 * len(starts(rig))


def test_a_successor_takes_up_the_round_once_the_store_has_its_plan(make_rig):
    rig = make_rig(round_seconds=600)
    rig.add_providers(3)
    rig.workers("a")
    start = rig.broker.redis.time()[0]
    rig.broker.set_round_state(RoundState(start=start, seconds=600, planned=3, open_checks=3))
    rig.store.execute("RENAME TABLE raw_plans TO being_restored")
    dispatcher = rig.start("dispatcher")
    until(lambda: "Taking up the round failed" in dispatcher.log.read_text())

    rig.store.execute("RENAME TABLE being_restored TO raw_plans")
    until(lambda: "has not reached" in "".join(rig.broker.dispatcher_problems(60)))
    assert rig.broker.round_state().open_checks == 3
    urls = [endpoint.url for endpoint in scheduled_endpoints(rig.store)]
    rig.store.insert("raw_planned_checks", [{"url": url, "round": start, "region": "a"} for url in urls])
    plan = {"round": start, "round_seconds": 600, "planned": 3, "closes_at": f"{start + 600}.000"}
    rig.store.insert("raw_plans", [plan])
    assert rig.verdicts(until(lambda: rig.logged("Took up the round."))[0]) == {"pass": 3}
