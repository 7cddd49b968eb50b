"""Lists give servers an interval and a slow limit, and an interval that cannot be kept is refused."""

import json

import pytest
from click.testing import CliRunner

from dispatcher.catalog.endpoints import scheduled_endpoints
from muster.cli import main
from tests.dispatcher.catalog.loopback_registry import row

A, B, C = (f"https://{name}.test/mcp" for name in "abc")


@pytest.fixture
def targets(store, tmp_path, monkeypatch):
    """Runs `muster targets` in the test's folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(words, exit_code=0):
        done = CliRunner().invoke(main, ["targets", *words.split(), "--clickhouse-url", store.url])
        assert done.exit_code == exit_code, done.output
        return done.stdout or done.stderr

    return run


def intervals(store):
    return {endpoint.url: endpoint.every for endpoint in scheduled_endpoints(store)}


def on_one_host(count, name="a"):
    return "".join(f"https://one.test/{name}{number}\n" for number in range(count))


def test_a_table_and_a_config_give_the_same_options(read):
    entries = {"a": {"url": A, "every": "5m", "slower_than": "1.5s"}, "b": {"url": B}}
    table = f"url,Every,Slower than\n{A},5 min,1500ms\n{B}"
    for source in (read(table), read(json.dumps({"mcpServers": entries}), "mcp.json")):
        assert [(entry.every, entry.slower_than_ms) for entry in source.entries] == [(300, 1500), (0, 0)]
        assert source.notices == source.problems == []


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("4s,", "the shortest interval is 5s"),
        ("30,", "every is not valid: write a number with its unit"),
        ("7.5s,", "whole number of seconds"),
        ("2d,", "at most one day"),
        (",fast", "slower_than is not valid"),
    ],
)
def test_a_row_with_a_bad_duration_is_refused_with_the_cause(read, cells, cause):
    source = read(f"url,every,slower_than\n{A},{cells}")
    assert cause in source.problems[0] and source.spared == {A} and not source.entries


def test_a_file_keeps_its_interval_until_it_is_given_another(store, targets, tmp_path):
    (tmp_path / "own.csv").write_text(f"url,every,slower_than\n{A},,800ms\n{B},2m,\n")
    targets("add own.csv --every 30s")
    assert intervals(store) == {A: 30, B: 120}
    assert [line.split()[3:] for line in targets("list").splitlines()] == [
        ["listings", "every", "slower_than"],
        ["30s", "800ms"],
        ["2m"],
    ]
    listed = json.loads(targets("list --json"))
    assert [(one["every"], one["slower_than"]) for one in listed] == [(30, 0.8), (120, None)]

    (tmp_path / "own.csv").unlink()
    (tmp_path / "moved.csv").write_text(f"url,every\n{A},\n{B},soon\n{C},\n")
    for _ in range(2):
        targets("add moved.csv")
        assert intervals(store) == {A: 30, B: 120, C: 30}

    targets("add moved.csv --every off")
    assert intervals(store) == {A: 0, B: 120, C: 0}
    for words in ("add moved.csv --every 1m", "remove moved.csv", "add moved.csv"):
        targets(words)
    assert intervals(store) == {A: 0, C: 0}


def test_an_interval_must_fit_beside_the_servers_already_on_the_host(store, targets, tmp_path):
    (tmp_path / "first").write_text(on_one_host(12))
    (tmp_path / "second").write_text(on_one_host(13, "b"))
    assert "would do for all of them is 15s." in targets("add first --every 14s", 2)
    assert "shortest interval is 5s" in targets("add first --every 1s", 2)
    for _ in range(2):
        targets("add first --every 15s")
    assert "leave no room" in targets("add second --every 1h", 2)

    targets("add first --every 30s")
    for flags in ("", "--dry-run"):
        refusal = targets(f"add second --every 32s {flags}", 2)
        assert "13 servers on one.test that often, beside 12 more" in refusal and "is 33s." in refusal
    assert len(intervals(store)) == 12
    targets("add second --every 33s")
    targets("add second --every 5s --host-rate 10")


def test_a_public_list_on_the_host_leaves_watched_servers_a_fifth_of_the_rate(targets, tmp_path):
    (tmp_path / "public").write_text(on_one_host(3000))
    (tmp_path / "own").write_text(on_one_host(7, "b"))
    targets("add public")
    assert "is 35s." in targets("add own --every 30s", 2)
    targets("add own --every 35s")


def test_a_registry_never_sets_an_interval(store, targets, registry, tmp_path):
    listed = row("test.example/a", A)
    listed["every"] = listed["server"]["every"] = listed["server"]["remotes"][0]["every"] = "5s"
    (tmp_path / "reply.json").write_text(json.dumps({"servers": [listed]}))
    targets("add reply.json")
    assert intervals(store) == {A: 0}
    assert "cannot be given an interval" in targets(f"add {registry.url} --every 30s", 2)


def test_servers_that_will_not_be_checked_as_asked_are_named(store, targets, tmp_path):
    (tmp_path / "own.csv").write_text(
        f"name,url\nshy,{A}\nleaky,{B}\nfine,{C}\nlocal,http://127.0.0.1:9/mcp\n"
    )
    store.execute(
        "INSERT INTO raw_opt_outs (target, origin, changed_at) VALUES ({url:String}, 'robots', now())", url=A
    )
    store.execute(
        "INSERT INTO raw_checks (url, round, checked_at, leaves_session)"
        " VALUES ({url:String}, now(), now(), true)",
        url=B,
    )
    told = targets("add own.csv --every 30s")
    assert "shy is not checked, because its robots.txt" in told
    assert "leaky is checked only every 3 minutes" in told
    assert "local is not checked while its private address" in told and "fine" not in told
