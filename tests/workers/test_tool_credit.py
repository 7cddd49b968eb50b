import itertools
import json

from dispatcher.planning.hints import DAY, load_hints
from muster.lab.servers import Reply, reply_to

START = 1_800_000_000


def test_a_list_that_is_new_every_time_is_stored_only_as_its_credit_allows(web, store):
    editions = itertools.count()

    def new_list(request):
        usual = reply_to("modern", request.method, request.body)
        message = json.loads(usual.body)
        message["result"]["tools"][0]["description"] = f"{next(editions)}{'x' * 4_000_000}"
        return Reply(200, json.dumps(message).encode(), usual.headers)

    web.pages["/modern/mcp"] = new_list
    url, stored = web.url("a.test", "/modern/mcp"), []
    for now in (START + after for after in (0, 60, 120, 2 * DAY, 3 * DAY, 3 * DAY + 60)):
        # As after a restart, or in another scan.
        paid_off_at = load_hints(store, now - DAY, now)[url].paid_off_at
        report, (check,) = web.run([web.job("a.test", round=now, paid_off_at=paid_off_at)])
        assert check.tool_count == 9 and check.tool_hash
        stored.append(report.results[0].tool_hash is not None)
    assert stored == [True, True, False, False, True, False]
    assert [list(row) for row in store.rows("SELECT * FROM tool_lists")] == [["tool_hash", "tools"]] * 3
