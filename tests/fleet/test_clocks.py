from muster_core import __version__
from tests.rig import until
from tests.wrong_clock import shifted


def shift(patch, seconds):
    for name, value in shifted(seconds).items():
        patch.setenv(name, value)


def test_a_worker_an_hour_fast_works_and_says_so_and_a_dispatcher_plans_nothing(
    make_rig, monkeypatch, muster
):
    rig = make_rig(round_seconds=30, check_timeout=8)
    rig.add_providers(3)
    with monkeypatch.context() as patch:
        shift(patch, 3600)
        (worker,) = rig.workers("a")
        fast = rig.start("dispatcher")
    stores = {"clickhouse_url": rig.store.url, "redis_url": rig.broker.url}
    until(lambda: "until they agree" in muster("status", **stores).stdout)
    assert rig.store.value("SELECT count() FROM plans") == 0
    (beat,) = rig.broker.workers(30)
    assert (beat.version, round(beat.clock_offset / 60)) == (__version__, 60)

    fast.process.terminate()
    rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 3}
    assert rig.store.value("SELECT countIf(checked_at BETWEEN round - 2 AND now() + 2) FROM checks") == 3
    assert "ahead of the dispatcher's" in worker.log.read_text()
