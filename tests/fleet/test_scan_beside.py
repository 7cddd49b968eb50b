import json


def test_a_scan_stays_out_of_a_running_fleets_figures_and_keeps_its_opt_outs_and_its_pace(make_rig, muster):
    rig = make_rig(round_seconds=600, check_timeout=8)
    rig.add_providers(1)
    rig.workers("a")
    rig.start("dispatcher")
    rig.verdicts(rig.planned(1))
    once, shy = (rig.url("127.0.0.1", name=name) for name in ("once", "shy"))
    muster("targets", "opt-out", shy)

    def scan(*flags):
        done = muster("scan", "-", "--json", *flags, stdin=f"{once}\n{shy}", allow_networks="127.0.0.1/32")
        assert done.returncode == 0, done.stderr
        return done

    def traces():
        tables = ("listings", "checks", "census_endpoints")
        return [rig.store.value(f"SELECT countIf(url = '{once}') FROM {table}") for table in tables]

    apart = scan(*["--host-rate", "0.2"])
    assert "kept apart" in apart.stderr and json.loads(apart.stdout)["coverage"]["measured"] == 1
    assert traces() == [0, 0, 0]
    assert rig.store.value("SELECT groupUniqArray(region) FROM rounds") == ["a"]
    assert rig.broker.redis.zscore("muster:hosts:free", "127.0.0.1")

    assert "kept apart" not in scan("--publish").stderr
    assert traces() == [1, 1, 1]
    assert rig.checks_of("/modern/shy") == []
