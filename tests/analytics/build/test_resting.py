from datetime import timedelta

from msgspec.structs import replace

from analytics.build.analyze import analyze
from analytics.build.unbuilt import UnbuiltRounds
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import UP, at, tried


def test_a_change_of_tools_shortens_the_rest_of_the_analysis(store):
    watch, unbuilt = Watch(store, at(0, 60)), UnbuiltRounds(store)

    def list_tools(tool_hash):
        [check] = tried(OWN[:1], [watch.round()], lambda *_: UP)
        store.insert("raw_checks", [replace(check, attempt=2, tool_hash=tool_hash)])
        return watch.now - timedelta(seconds=1)

    analyze(store, list_tools("a" * 32))
    now = list_tools("a" * 32)
    assert [unbuilt.may_rest(now, rested) for rested in (0.1, 0.5, 1)] == [True, True, False]
    now = list_tools("b" * 32)
    assert [unbuilt.may_rest(now, rested) for rested in (0.1, 0.5, 1)] == [True, False, False]
