from muster.lab.servers import Reply


def test_a_server_that_its_platform_must_wake_passes_with_a_finding(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=2)
    sleeper, _ = rig.add([rig.url("sleeper.test"), rig.url("awake.test")])

    def asleep_for_two_checks(request):
        checks = [one for one in rig.visits if one.host == "sleeper.test" and one.target != "/robots.txt"]
        if request.host == "sleeper.test" and len(checks) <= 2:
            return Reply(503, headers="X-Render-Routing: hibernate-wake-error\r\n")
        return None

    rig.intercept = asleep_for_two_checks
    rig.workers("a", "b")
    rig.start("dispatcher")

    assert rig.verdicts(rig.planned(1)) == {"pass": 2}
    slow = rig.store.stream("SELECT url FROM census_endpoints WHERE has(findings, 'slow_to_wake')")
    assert [url for (url,) in slow] == [sleeper]
