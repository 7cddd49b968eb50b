from datetime import UTC, datetime
from pathlib import Path

import pytest

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.files.reading import read_file
from dispatcher.catalog.sources import moves
from muster_core.store.client import sql

NOW = datetime(2026, 5, 1, tzinfo=UTC)


def urls(letters):
    return "".join(f"https://{letter}.test/\n" for letter in letters)


@pytest.fixture
def add_files(store, tmp_path, monkeypatch):
    """Saves files and adds them in one command. Those that are `gone` are deleted afterwards."""
    monkeypatch.chdir(tmp_path)

    def save_and_add(files, gone=False):
        for name, content in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(content)
        for addition in moves.compare(store, [read_file(name) for name in files]):
            moves.add(store, addition, NOW)
        for name in files if gone else ():
            Path(name).unlink()

    return save_and_add


def catalog(store):
    """The sources, from the working folder, and the first letter of each scheduled host."""
    sources = [
        str(Path(row["source"]).relative_to(Path.cwd()))
        for row in store.rows(sql("dispatcher.catalog.sources", "sources"))
    ]
    return sources, "".join(endpoint.host[0] for endpoint in scheduled_endpoints(store))


@pytest.mark.parametrize(
    ("name", "letters", "expected"),
    [
        ("new/list", "az", (["new/list"], "az")),
        ("renamed", "abcz", (["renamed"], "abcz")),
        ("new/list", "yz", (["new/list", "old/list"], "abcdyz")),
        ("other", "ab", (["old/list", "other"], "abcd")),
        ("other", "abcdvwxyz", (["old/list", "other"], "abcdvwxyz")),
    ],
)
def test_only_the_same_list_takes_over_from_a_missing_path(store, add_files, name, letters, expected):
    add_files({"old/list": urls("abcd")}, gone=True)
    add_files({name: urls(letters)})
    assert catalog(store) == expected


def test_a_copy_becomes_a_move_once_the_old_path_is_gone(store, add_files):
    add_files({"old\xa0one/list": urls("ab")})
    add_files({"new/list": urls("a")})
    assert catalog(store)[1] == "ab"
    Path("old\xa0one/list").unlink()
    add_files({"new/list": urls("a")})
    assert catalog(store) == (["new/list"], "a")


def test_a_link_left_at_the_old_path_does_not_hide_a_move(store, add_files):
    add_files({"old/list": urls("ab")})
    Path("old").rename("new")
    Path("old").symlink_to("new")
    add_files({"old/list": urls("a")})
    assert catalog(store) == (["new/list"], "a")


def test_of_two_lists_with_one_name_the_closer_is_taken_over(store, add_files):
    add_files({"eu/list": urls("abc"), "us/list": urls("axy")}, gone=True)
    add_files({"eu2/list": urls("ab")})
    assert catalog(store) == (["eu2/list", "us/list"], "abxy")


def test_what_a_bad_row_spares_moves_with_the_file(store, add_files):
    secret = "https://b.test/?token=hunter2"
    add_files({"old/list": f"url,tier\n{urls('ac')}{secret},slow"}, gone=True)
    add_files({"new/list": f"url,tier\n{urls('a')}{secret},sloow"})
    assert catalog(store) == (["new/list"], "ab")
    spared = scheduled_endpoints(store)[1]
    assert (spared.secret_url, spared.tier) == (secret, "slow")
