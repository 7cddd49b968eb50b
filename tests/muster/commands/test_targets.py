import io
import json
import os
import pty
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from dispatcher.catalog.files.reading import read_file
from muster.cli import main
from muster.terminal.adding import add_sources
from muster_core.errors import MusterError
from muster_core.store.client import Store
from tests.dispatcher.catalog.loopback_registry import row, rows, running_registry

A, B = "https://a.test/mcp", "https://b.test/mcp"


@pytest.fixture
def targets(store, tmp_path, monkeypatch):
    """Runs `muster targets` in this process, against the test's store."""
    monkeypatch.chdir(tmp_path)
    settings = {"MUSTER_HOME": str(tmp_path), "MUSTER_CLICKHOUSE_URL": store.url}

    def run(*arguments, stdin=None, exit_code=0):
        result = CliRunner().invoke(main, ["targets", *arguments], stdin, settings, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run


def listed(targets, *options):
    return [endpoint["url"] for endpoint in json.loads(targets("list", "--json", *options).stdout)]


def save(path, count):
    path.write_text("".join(f"https://s{number}.test/\n" for number in range(count)))


def test_a_new_home_takes_a_pipe_and_lists_it_as_its_read_only_user(muster):
    added = muster("targets", "add", "-", stdin=f"{A}?token=hunter2\nnonsense\n")
    [endpoint] = json.loads(muster("targets", "list", "--json").stdout)
    assert added.stderr.splitlines() == [
        "standard input, line 2: the URL must start with https:// or http://",
        "standard input: 1 endpoint; 1 listing added, 0 changed, 0 retired.",
        "standard input: masked what looks like a key in 1 URL:",
        f"  {endpoint['url']}",
        "standard input: 1 endpoint will be kept private.",
    ]
    assert endpoint["url"].startswith(f"{A}?token=masked-")
    assert "hunter2" not in str(endpoint)


def test_a_missing_or_empty_file_names_the_cure_and_changes_nothing(targets, tmp_path):
    save(tmp_path / "good.txt", 1)
    (tmp_path / "empty.txt").write_text("# none yet\n\n")
    [missing] = targets("add", "good.txt", "nope.txt", exit_code=2).stderr.splitlines()
    assert "There is no file nope.txt. Check the path" in missing
    [empty] = targets("add", "good.txt", "empty.txt", exit_code=2).stderr.splitlines()
    assert "empty.txt. Give one URL a line" in empty
    assert listed(targets) == []


def test_a_pipe_only_adds_and_is_removed_as_a_whole(targets):
    targets("add", "-", "-", stdin=A)
    targets("add", "-", stdin=f"name,url\nBee,{B}")
    assert [line.split() for line in targets("list").stdout.splitlines()] == [
        ["url", "tier", "provider", "listings"],
        [A, "standard", "a.test"],
        [B, "standard", "b.test", "Bee"],
    ]
    assert "2 endpoints. Nothing was changed" in targets("remove", "-", stdin="\n", exit_code=1).stderr
    assert listed(targets) == [A, B]
    assert "2 endpoints" in targets("remove", "--yes", "-").stderr
    assert listed(targets) == []


def test_piped_urls_are_removed_and_no_others(targets):
    many = [f"https://s{number}.test/{'p' * 200}?token=hunter{number}" for number in range(1000)]
    targets("add", "-", stdin="\n".join([A, B, *many]))
    assert f"Removed {A} from standard input." in targets("remove", "-", stdin=f"{A}\n").stderr
    assert "Removed 1,000 endpoints" in targets("remove", "--yes", "-", stdin="\n".join(many)).stderr
    assert listed(targets) == [B]


def test_a_url_that_could_not_be_added_can_be_removed_through_a_pipe(targets, tmp_path):
    (tmp_path / "reply").write_text(json.dumps({"servers": [row("one", A, f"{A}.")]}))
    targets("add", "reply")
    targets("remove", "-", stdin=f"{A}.\n")
    assert listed(targets) == [A]


@pytest.mark.parametrize(
    ("stdin", "cause"),
    [(f"{A}\nnonsense", "line 2"), ("# none", "no URL"), (f"{A}\n{B}?key=hunter2", f"no endpoint {B}")],
)
def test_a_slip_in_piped_urls_removes_nothing(targets, stdin, cause):
    targets("add", "-", stdin=A)
    said = targets("remove", "--yes", "-", stdin=stdin, exit_code=2).stderr
    assert (cause in said, "hunter2" in said, listed(targets)) == (True, False, [A])


def test_at_a_terminal_it_asks_before_removing_all_that_was_piped(targets, store, tmp_path):
    targets("add", "-", stdin=A)
    settings = {"MUSTER_HOME": str(tmp_path), "MUSTER_CLICKHOUSE_URL": store.url}
    for answer, exit_code, left in ((b"\n", 1, [A]), (b"y\n", 0, [])):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        command = [sys.executable, "-m", "muster", "targets", "remove", "-"]
        done = subprocess.run(command, stdin=terminal, env=os.environ | settings, capture_output=True)
        os.close(keyboard)
        os.close(terminal)
        assert b"1 endpoint. Go on?" in done.stderr
        assert (done.returncode, listed(targets)) == (exit_code, left)


def test_a_dry_run_makes_no_home_and_reads_one_that_is_there(muster, tmp_path):
    assert muster("targets", "add", "--dry-run", "-", stdin=A).stdout == f"+ {A}\n"
    assert list(tmp_path.iterdir()) == []
    muster("targets", "add", "-", stdin=A)
    assert muster("targets", "add", "--dry-run", "-", stdin=f"{A}\n{B}").stdout == f"+ {B}\n"


def test_a_dry_run_makes_no_database_table_or_key(targets, store):
    def dry_run(url):
        arguments = ("add", "--dry-run", "--clickhouse-url", url, "-")
        assert targets(*arguments, stdin=f"{A}?token=hunter2").stdout.startswith(f"+ {A}?token=masked")

    dry_run(store.url)
    assert store.value("SELECT count() FROM {secrets}.masking_keys") == 0
    with Store(f"{store.url}_new") as new:
        dry_run(new.url)
        assert not store.value("EXISTS DATABASE {name:Identifier}", name=new.database)
        new.create_database(new.database)
        dry_run(new.url)
        assert new.rows("SHOW TABLES") == []
        new.execute("DROP DATABASE {name:Identifier}", name=new.database)


def test_a_moved_list_retires_what_it_no_longer_has(targets, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    (old / "list").write_text(f"{A}\n{B}")
    targets("add", "old/list")
    old.rename(new)
    (new / "list").write_text(f"{A}\nhttps://c.test/")
    dry = targets("add", "--dry-run", "new/list")
    assert dry.stdout == f"+ https://c.test/\n- {B}\n"
    assert f"from {old}/list, so that source would end" in dry.stderr
    assert targets("add", "new/list").stderr.splitlines() == [
        f"{new}/list: 2 endpoints; 1 listing added, 0 changed, 1 retired.",
        f"{new}/list was moved or renamed from {old}/list, so that source has ended.",
    ]
    assert listed(targets) == [A, "https://c.test/"]


def test_a_move_that_retires_a_large_part_needs_a_yes(targets, tmp_path):
    save(tmp_path / "list", 20)
    targets("add", "list")
    (tmp_path / "list").unlink()
    (tmp_path / "new").mkdir()
    save(tmp_path / "new/list", 2)
    assert "so it asks first" in targets("add", "--dry-run", "new/list").stderr
    assert "would retire 18 of its 20 endpoints" in targets("add", "new/list", exit_code=1).stderr
    assert len(listed(targets)) == 20
    targets("add", "--yes", "new/list")
    assert len(listed(targets)) == 2


def test_a_copied_list_leaves_the_other_and_says_how_to_remove_it(targets, tmp_path):
    (tmp_path / "my lists").mkdir()
    save(tmp_path / "my lists/list", 3)
    targets("add", "my lists/list")
    shutil.copytree(tmp_path / "my lists", tmp_path / "copy")
    save(tmp_path / "copy/list", 2)
    assert targets("add", "copy/list").stderr.endswith(
        "still schedules 3 endpoints, 1 of them not in this file. "
        f"To end that source: muster targets remove '{tmp_path}/my lists/list'\n"
    )
    assert len(listed(targets)) == 3
    targets("remove", f"{tmp_path}/my lists/list")
    assert len(listed(targets)) == 2


def test_an_ignored_column_is_named_and_is_no_error(targets):
    said = targets("add", "-", stdin=f"url,teir\n{A},slow").stderr
    assert said.startswith('standard input, line 1: column "teir" is ignored. Did you mean "tier"?\n')


def test_a_dry_run_shows_the_changes_and_makes_none(targets, tmp_path):
    (tmp_path / "list").write_text(f"{A}\n{B}")
    targets("add", "list")
    (tmp_path / "list").write_text(f"url,tier,name\n{A},slow\nhttps://c.test/,,Sea")
    assert targets("add", "--dry-run", "list").stdout == f"+ https://c.test/  Sea\n~ {A}\n- {B}\n"
    assert listed(targets) == [A, B]


def test_a_large_retirement_needs_a_yes(targets, tmp_path):
    save(tmp_path / "list", 20)
    targets("add", "list")
    save(tmp_path / "list", 2)
    assert "would retire 18 of its 20 endpoints" in targets("add", "./list", exit_code=1).stderr
    assert len(listed(targets)) == 20
    targets("add", "--yes", "./list")
    assert len(listed(targets)) == 2


def test_at_a_terminal_it_asks(store, targets, tmp_path, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    save(tmp_path / "list", 20)
    targets("add", "list")
    save(tmp_path / "list", 2)
    monkeypatch.setattr("sys.stdin", Terminal("\ny\n"))
    with pytest.raises(MusterError, match="Nothing was changed"):
        add_sources(store, [read_file("list")])
    add_sources(store, [read_file("list")])
    assert len(listed(targets)) == 2


def test_a_file_can_be_removed_after_it_was_deleted(targets, tmp_path):
    save(tmp_path / "list", 2)
    targets("add", "list")
    (tmp_path / "list").unlink()
    assert "no source or endpoint typo" in targets("remove", "list", "typo", exit_code=2).stderr
    assert len(listed(targets)) == 2
    targets("remove", "list")
    assert listed(targets) == json.loads(targets("list", "--sources", "--json").stdout) == []


def test_a_registry_is_walked_with_progress_and_a_broken_walk_is_an_error(targets):
    with running_registry() as registry:
        registry.rows = rows(range(150))
        assert "A URL here names a registry" in targets("add", f"{registry.url}/mcp", exit_code=2).stderr
        registry.fault = {3: (403, {}, b"")}.get
        assert "stopped at page 2: HTTP 403" in targets("add", registry.url, exit_code=1).stderr
        assert len(listed(targets)) == 100
        assert "never" in targets("list", "--sources").stdout
        assert "page 1, 100 URLs so far" in targets("add", registry.url).stderr
    [source] = json.loads(targets("list", "--sources", "--json").stdout)
    assert (source["endpoints"], source["state"], source["problem"]) == (150, "synced", "")


def test_opt_outs_are_made_listed_and_lifted(targets):
    targets("add", "-", stdin=f"{A}\n{A}/2\n{B}")
    assert "1 more at a.test" in targets("opt-out", A).stderr
    assert "covers 2 endpoints" in targets("opt-out", "a.test").stderr
    assert (listed(targets), len(listed(targets, "--all"))) == ([B], 3)
    opt_outs = json.loads(targets("opt-out", "--list", "--json").stdout)
    assert [(each["target"], each["origin"]) for each in opt_outs] == [
        ("a.test", "operator"),
        (A, "operator"),
    ]
    assert "Still covered by: a.test" in targets("opt-out", "--lift", A).stderr
    assert "no opt-out of exactly" in targets("opt-out", "--lift", B, exit_code=2).stderr
    targets("opt-out", "--lift", "a.test")
    assert len(listed(targets)) == 3
