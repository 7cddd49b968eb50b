from datetime import UTC, datetime

from dispatcher.hints import Hint, load_hints
from muster_core.check import Check
from muster_core.jobs import Seen
from muster_core.plan import PlannedCheck

START = 1_800_000_000


def test_a_restarted_dispatcher_recalls_what_the_checks_showed(store):
    history = {
        "old": [
            {"outcome": "up", "deep": True, "era": "handshake", "tool_hash": "h"}
            | {"session_issued": True, "protocol_version": "2025-03-26"},
            {"outcome": "down"},
            {"outcome": "unmeasured", "deep": True},
        ],
        "upgraded": [
            {"outcome": "up", "era": "handshake", "session_issued": True, "protocol_version": "2025-03-26"},
            {"outcome": "up", "era": "modern", "session_issued": False, "protocol_version": "2026-07-28"},
        ],
        "degraded": [{"outcome": "up", "era": "modern"}, {"outcome": "degraded", "era": "modern"}],
        "unreported": [None],
    }
    for url, checks in history.items():
        for number, seen in enumerate(checks):
            at = datetime.fromtimestamp(START + number, UTC)
            store.insert("raw_planned_checks", [PlannedCheck(url, at, "a", "host", "provider")])
            if seen:
                store.insert(
                    "raw_checks", [Check(url=url, round=at, region="a", attempt=1, checked_at=at, **seen)]
                )

    assert load_hints(store, START) == {
        "old": Hint(
            "handshake", "h", passing=False, leaves_session=True, deep_at=START, planned_at=START + 2, turns=3
        ),
        "upgraded": Hint("modern", passing=True, planned_at=START + 1, turns=2),
        "degraded": Hint(passing=False, planned_at=START + 1, turns=2),
        "unreported": Hint(planned_at=START, turns=1),
    }


def test_an_era_is_remembered_through_an_outage_but_not_once_it_hides_a_fault():
    hint = Hint("modern")
    hint.learn(Seen(outcome="down", reason="refused"), None)
    assert hint.era == "modern"
    hint.learn(Seen(outcome="degraded", reason="rpc_error"), None)
    assert hint.era == "unknown"
