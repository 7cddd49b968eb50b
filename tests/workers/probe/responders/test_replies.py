import pytest

from tests.workers.probe.probing import check_of
from tests.workers.probe.responders import alive, dead

GROUPS = [
    (dead.DEAD, "down", None),
    (dead.HOST_REJECTED, "down", "host_rejected"),
    (alive.GATED, "gated", None),
    (alive.WALLS, "unmeasured", None),
    (alive.UP, "up", None),
]
CASES = [pytest.param(given, *right, id=name) for group, *right in GROUPS for name, given in group.items()]


@pytest.mark.parametrize(("given", "outcome", "reason"), CASES)
def test_deep_and_routine_checks_agree_on_the_right_outcome(given, outcome, reason):
    answer = given if callable(given) else lambda _: given
    checks = [check_of(answer), check_of(answer, era="handshake"), check_of(answer, era="modern")]
    assert [check.outcome for check in checks] == [outcome] * 3, [check.reason for check in checks]
    assert reason in (None, checks[0].reason)
