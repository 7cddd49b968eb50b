import json

import pytest
from click.testing import CliRunner

from dispatcher.catalog.files.labels import read_labels
from dispatcher.catalog.sources.labelling import Options, stored_options
from muster.cli import main
from muster.terminal.adding import add_sources
from muster_core.store.tables import PUBLIC_TABLES
from tests.analytics.history import at

A, B, C = (f"https://{name}.test/mcp" for name in "abc")


@pytest.mark.parametrize(
    "cell",
    [
        "team=Big Search;env=prod",
        "env = prod, team = Big Search,",
        "team=Big Search env=prod",
        "team=Big Search\nenv=prod",
        'team="Big Search",env="prod"',
        "team=\u201cBig Search\u201d env='prod'",
    ],
)
def test_several_labels_in_one_cell(cell):
    assert read_labels(cell) == (("env", "prod"), ("team", "Big Search"))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("search", "name=value"),
        ("team=", "name=value"),
        ("team= env=prod", "name=value"),
        ("team=''", "name=value"),
        ("=x", "start with a letter"),
        ("__name__=x", "start with a letter"),
        ("env=prod cost-centre=x", "start with a letter"),
        ("équipe=x", "start with a letter"),
        ("url=x", "url is reserved"),
        ("severity=page", "severity is reserved"),
        ("team=a;team=b", "two values"),
        ("team=a\u202eb", "invisible"),
        ("team=" + "x" * 129, "longer than 128"),
        (";".join(f"n{n}=x" for n in range(11)), "more than 10"),
        ("a " * 2000 + "b", "too long"),
    ],
)
def test_a_row_with_bad_labels_is_named_and_still_loads(read, cell, cause):
    source = read(f'url,labels\n{A},"{cell}"\n')
    [notice] = source.notices
    assert notice.startswith("line 2: its labels are ignored") and cause in notice
    assert [(entry.url, entry.labels) for entry in source.entries] == [(A, None)]


def test_a_changed_label_is_a_change_but_no_new_history_and_is_not_public(store, add, tmp_path):
    add(f"url,labels\n{A},team=search\n{A},team=ads env=prod\n{B},team=ads\n{C},team=ads", at(0))
    source = str(tmp_path / "servers.csv")
    assert stored_options(store, source)[A, A].labels == (("env", "prod"), ("team", "ads"))

    again = f"url,labels\n{A},team=s3arch\n{B},\n{C},team"
    assert add(again, at(1)).altered == {(A, A), (B, B)}
    assert not add(again, at(2)).altered
    assert store.value("SELECT count() FROM listings") == 3
    listed = CliRunner().invoke(main, ["targets", "list", "--json", "--clickhouse-url", store.url])
    assert [row["labels"] for row in json.loads(listed.stdout)] == [["team=s3arch"], [], ["team=ads"]]
    public = f"^({'|'.join(name for name in PUBLIC_TABLES if 'listing' in name or 'source' in name)})$"
    assert "s3arch" not in str(store.rows("SELECT * FROM merge({public:String})", public=public))


def test_labels_move_with_their_file_even_past_a_slip(store, read, tmp_path, capsys):
    add_sources(store, [read(f"url,tier,labels\n{A},,team=a\n{B},,team=b\n{C},,team=c", "old.csv")])
    (tmp_path / "old.csv").unlink()
    add_sources(store, [read(f"url,tier,labels\n{A},,team=a\n{B},fast,team=b\n{C},,team", "new.csv")])
    assert "0 listings added, 0 changed, 0 retired" in capsys.readouterr().err
    assert stored_options(store, str(tmp_path / "new.csv")) == {
        (url, url): Options((("team", team),)) for url, team in zip((A, B, C), "abc", strict=True)
    }
