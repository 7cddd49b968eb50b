"""A running fleet picks up an edited list, and keeps the old list if the edit is broken."""

import json
from itertools import count

import pytest

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.sources import removal
from muster.local.edited_lists import SETTLE_SECONDS, EditedLists
from muster.terminal.adding import add_sources, read_sources
from muster_core.runtime.settings import Settings
from muster_core.store.clocks import trusted_now

URLS = [f"https://{name}.test/mcp" for name in "abcdefg"]
LIST = "url,every\n" + "".join(f"{url}\n" for url in URLS[:6])


class Running:
    """The part of a running fleet that follows one file. Each look takes one settling time."""

    def __init__(self, store, path, capsys, content, named=True):
        self.store, self.path, self._capsys = store, path, capsys
        path.write_text(content)
        self.lists = EditedLists(Settings(), [str(path)] * named, count(1, SETTLE_SECONDS).__next__)
        read = read_sources(Settings(), [str(path)], 30)
        self.lists.began_with(read)
        add_sources(store, read)
        assert self.told() == ""

    def told(self, looks=4):
        self._capsys.readouterr()
        for _ in range(looks):
            self.lists.pick_up(self.store)
        return self._capsys.readouterr().err

    def save(self, content):
        """Replace the file as an editor does, and return what the fleet then says."""
        draft = self.path.with_suffix(".draft")
        draft.write_text(content)
        draft.replace(self.path)
        return self.told()

    @property
    def intervals(self):
        return {endpoint.url: endpoint.every for endpoint in scheduled_endpoints(self.store)}


@pytest.fixture
def running(store, tmp_path, capsys):
    return lambda *arguments, **options: Running(store, tmp_path / "list", capsys, *arguments, **options)


@pytest.mark.parametrize("named", [True, False])
def test_an_edit_is_picked_up_despite_an_old_mistake(running, named):
    fleet = running(f"{LIST}nonsense\n", named=named)
    told = fleet.save(
        LIST.replace(f"{URLS[0]}\n", f"{URLS[6]}\n\n").replace(URLS[1], f"{URLS[1]},1m") + "nonsense"
    )
    assert "1 listing added, 1 changed, 1 retired" in told and f"no longer lists {URLS[0]}" in told
    assert fleet.intervals == dict.fromkeys(URLS[2:], 30) | {URLS[1]: 60}


@pytest.mark.parametrize("looks_before", [0, 1, 2])
def test_an_edit_is_picked_up_again_after_a_restore_has_undone_it(running, store, looks_before):
    fleet = running(LIST)
    fleet.told(looks_before)
    tables = ("listing_spans", "listing_labels", "source_events")
    for table in tables:
        store.execute(f"CREATE TABLE saved_{table} ENGINE = Memory AS SELECT * FROM {table}")
    assert "1 listing added" in fleet.save(f"{LIST}{URLS[6]}\n")
    for table in tables:
        store.execute(f"TRUNCATE TABLE {table}")
        store.execute(f"INSERT INTO {table} SELECT * FROM saved_{table}")
        store.execute(f"DROP TABLE saved_{table}")
    assert URLS[6] not in fleet.intervals
    assert "1 listing added" in fleet.told()
    assert fleet.intervals == dict.fromkeys(URLS, 30)


def test_a_broken_edit_keeps_the_old_list_and_says_why_once(running):
    fleet = running(LIST)
    crowd = "".join(f"https://a.test/{number},5s\n" for number in range(9))
    for edit, cause in {
        "": "no usable URL",
        LIST[:-6]: "cut short",
        f"url\n{URLS[0]}\n": "would retire 5 of its 6",
        LIST.replace("https://b", "htps:/b"): "line 3",
        f"{LIST}{URLS[6]},1s\n": "the shortest interval is 5s",
        LIST + crowd: "host rate",
    }.items():
        told = fleet.save(edit)
        assert told.count("the old list stays in use") == 1 and cause in told
        assert fleet.save(edit) == "" and fleet.intervals == dict.fromkeys(URLS[:6], 30)
    fleet.path.unlink()
    assert fleet.told().count("There is no file") == 1
    assert "can be used again" in fleet.save(LIST)


def test_a_half_written_config_keeps_the_old_list(running):
    def config(urls):
        return json.dumps({"mcpServers": {url[8]: {"url": url} for url in urls}}, indent=2)

    fleet = running(config(URLS[:2]))
    for lines in (1, 5, 9):
        assert "the old list stays" in fleet.save("\n".join(config(URLS[2:]).splitlines()[:lines]) + "\n")
    assert [*fleet.intervals] == URLS[:2]


def test_a_file_that_is_still_being_written_is_left_alone(running):
    fleet = running(LIST)
    for rows in range(3, 7):
        fleet.path.write_text("".join(LIST.splitlines(keepends=True)[:rows]))
        assert fleet.told(looks=1) == ""
    assert len(fleet.intervals) == 6


def test_what_the_user_did_by_hand_stays_until_the_file_changes(running, store):
    fleet = running(LIST)
    add_sources(store, read_sources(Settings(), [str(fleet.path)], 60))
    removal.remove(store, removal.find(store, URLS[0]), trusted_now(store))
    assert fleet.save(LIST) == "" and fleet.intervals == dict.fromkeys(URLS[1:6], 60)
    fleet.save(f"{LIST}{URLS[6]}\n")
    assert fleet.intervals == dict.fromkeys(URLS, 60)
    removal.remove(store, removal.find(store, str(fleet.path)), trusted_now(store))
    assert fleet.save(LIST) == "" and fleet.intervals == {}


def test_an_edit_that_was_added_with_a_newer_key_keeps_that_key(running, store, monkeypatch):
    monkeypatch.setenv("KEY", "old-key")
    table = f"url,headers\n{URLS[0]},X-Api-Key: ${{KEY}}\n"
    fleet = running(table)
    fleet.path.write_text(f"{table}{URLS[1]}\n")
    monkeypatch.setenv("KEY", "new-key")
    add_sources(store, read_sources(Settings(), [str(fleet.path)]))
    monkeypatch.setenv("KEY", "old-key")
    assert fleet.told() == ""
    assert [*scheduled_endpoints(store)[0].access.login.headers.values()] == ["new-key"]
