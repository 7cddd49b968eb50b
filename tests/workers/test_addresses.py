import time

from workers.pacing import TurnRequest


def test_a_check_uses_the_look_up_that_it_was_paced_by_and_is_not_charged_for_waiting(web):
    web.address_of = lambda _: time.sleep(0.05) or "127.0.0.2"
    web.pacer.reserve([TurnRequest("a.test", 0, 1, 4)])
    began = time.monotonic()
    report, (check,) = web.run([web.job("a.test")])
    assert (check.outcome, check.address, report.addresses) == ("up", "127.0.0.2", [["127.0.0.2"]])
    assert len(web.looked_up) == 2  # once for each family
    assert 50 <= check.dns_ms <= check.total_ms < (time.monotonic() - began - 2) * 1000


def test_what_finds_no_room_goes_back_with_its_address(web):
    web.address_of = lambda _: "127.0.0.2"
    report, checks = web.run([web.job(f"{n}.farm.test") for n in range(40)], patience=6, host_gap=5)
    assert 0 < len(checks) <= 12
    assert report.addresses == [["127.0.0.2"]] * 40


def test_a_name_that_leads_nowhere_needs_no_turn(web):
    web.address_of = lambda _: None
    web.pacer.reserve([TurnRequest("gone.test", 0, 1, 500)])
    report, (check,) = web.run([web.job("gone.test", read_robots=True, first_read=True)])
    # Once for each family of addresses, and then the root as a witness.
    assert (check.reason, report.robots, web.looked_up[2:]) == ("name_not_found", {}, [""])


def test_reservations_are_gathered_into_a_few_round_trips_a_second(web):
    trips, reserve = [], web.pacer.reserve
    web.pacer.reserve = lambda requests: trips.append(time.monotonic()) or reserve(requests)
    _, checks = web.run([web.job(f"{n}.test", delay=n / 100) for n in range(100)])
    assert checks and len(trips) <= 2 + 4 * (trips[-1] - trips[0])
