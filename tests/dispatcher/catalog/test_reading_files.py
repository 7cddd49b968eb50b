import gzip
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatcher.catalog.files import reading as files
from dispatcher.catalog.files.lines import read_lines
from dispatcher.catalog.sources.source import Entry, Source
from muster_core.errors import BadInput
from tests.dispatcher.catalog.loopback_registry import row

A, B = "https://a.test/mcp", "https://b.test/mcp?tools=x,y"
TABLE = f'name,url,tier,provider\nOne,{A},slow,acme\n"Two, Ltd","{B}",,\n'


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("\n", ",,\n\n,,,\n"),
        TABLE + TABLE.partition("\n")[0],
        "Our servers,,,\nSaved in May; see the url column\n\n" + TABLE,
        "# name, url\n" + TABLE + "# Three,https://c.test/\n",
        gzip.compress(TABLE.encode(), mtime=0),
        f"```csv\n{TABLE}```\n",
        f"sep=~\nname~url~tier~provider\nOne~{A}~slow~acme\nTwo, Ltd~{B}\n",
        f"|name|url|tier|provider|\n|One|{A}|slow|acme|\n|Two, Ltd|{B}|||\n",
        f"name | url | tier | provider\n--- | --- | --- | ---\nOne | {A} | slow | acme\nTwo, Ltd | <{B}>\n",
        "# Servers\n\nColumns: name, url, tier\n\n"
        "| **Name** | `URL` | __Tier__ | *Provider* |\n|:--|:-:|--:|-|\n"
        f"| [One](https://docs.test/) | `{A}` | `slow` | **acme** |\n"
        "<!--\n| Old | https://c.test/ | | |\n-->\n\nSee https://docs.test/ for more.\n\n"
        f"| URL | Name | Tier |\n|---|---|---|\n| [here]({B}) | **Two**, Ltd | - |\n",
        f"sep=;\nName;URL;Tier;Provider\nOne;{A};SLOW;Acme\nTwo, Ltd;{B};;\n",
        f"provider\ttier\turl\tname\nacme\tslow\t{A}\tOne\n\t\t{B}\tTwo, Ltd",
        f'name , url , tier , provider\n One , {A}\xa0, slow , acme\n "Two, Ltd" , "{B}" \n',
        f'#,name,url,tier,provider,note\n1,One,{A},slow,acme,"two\nlines"\n2,"Two, Ltd","{B}",,,\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    source = read(content)
    assert source.entries == [Entry(A, "One", "slow", "acme"), Entry(B, "Two, Ltd")]
    assert source.problems == []


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff  HTTPS://A.TEST:443/mcp#top \r\n\r\n{B}\r\n",
        f"# ours, for now\n{A}  # main, old\n#https://c.test/\n{B}\n",
        f"Servers\nURL\n{A}\n{B}\n",
        f'"{A}",,\n"{B}",,\n',
        f"sep=;\n{A};\n{B};\n",
        f"## Servers\n\n- {A}\n  * `{B}`\n\n---\n<!-- https://c.test/ -->\n",
        f"1. [One, ours]({A})\n2) <{B}>\n",
        f"- [x] {A}\n• {B}\n",
        f"```text\n{A}\n{B}\n```\n",
        f"| URL |\n|---|\n| {A} |\n| {B} |\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(read, content):
    source = read(content)
    assert (list(source.urls), source.problems) == ([A, B], [])


WESTERN = ["Café", "Müller", "€", "5 €", "™", "São João", "Größe", "naïve œuvre", "“ours” \u2013 new…"]
WORLDWIDE = [*WESTERN, "日本語", "中文服务器", "한국어", "Привет", "عربي", "🚀", "👩\u200d🔬"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_name_comes_out_exactly_right(read, encoding):
    for name in WESTERN if encoding == "cp1252" else WORLDWIDE:
        assert read(f"name,url\r\n{name},{A}\r\n".encode(encoding)).entries == [Entry(A, name)]
        assert read(f"url\tname\n{A}\t{name}".encode(encoding)).entries == [Entry(A, name)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_stand_at_the_end_of_a_long_file(read, encoding):
    content = "name,url\n" + f"plain,{A}\n" * 30_000 + f"Café,{A}\n"
    assert read(content.encode(encoding)).entries[-1] == Entry(A, "Café")


def test_markdown_names_what_it_leaves_out(read):
    source = read(
        f"| name | url |\n|---|---|\n| a \\| b_c_d | {A}\\_1 |\n| x | {A} | slipped |\n\n"
        f"- {B}\n\n| tool | docs |\n|---|---|\n| x | https://docs.test/ |\n"
    )
    assert source.entries == [Entry(f"{A}_1", "a | b_c_d")]
    assert [problem.partition(":")[0] for problem in source.problems] == ["line 4", "line 6"]
    assert (source.notices, source.spared) == (
        ["line 8: the table is ignored. It has no url column."],
        {A, B},
    )


def test_ignored_columns_are_named_with_their_near_misses(read):
    source = read(f"url,Teir,Server name,Owner,provider,providers,,,no\ate\n{A},slow,x,y,,,z,,{'x' * 99}\n")
    assert (source.entries, source.problems) == ([Entry(A)], [])
    assert source.notices == [
        'line 1: column "Teir" is ignored. Did you mean "tier"?',
        'line 1: column "Server name" is ignored. Did you mean "name"?',
        'line 1: column "Owner" is ignored.',
        'line 1: column "providers" is ignored.',
        'line 1: column "no\\x07te" is ignored.',
        "line 1: column 7 is ignored. It has no heading.",
    ]


@pytest.mark.parametrize(
    "secret", ["hunter2", "sk-abcdefgh", "token=abc", "aBcDeFgHiJ", "z" * 24, "me:pw@host"]
)
def test_a_heading_that_may_be_a_secret_is_named_by_its_place(read, secret):
    assert read(f"url,{secret}\n{A},x\n").notices == ["line 1: column 2 is ignored."]


def test_a_bad_row_is_named_by_its_line_and_the_rest_load(read):
    source = read(
        "name,url,tier\n"
        f'"two\nlines",{A}\n'
        "b,ftp://b.test/?token=hunter2\n"
        "c,https://c.test/,hunter2\n"
        "d,,slow\n"
        '"e,https://e.test/\n'
        "f,https://f.test/,slow,extra\n"
        "#7,https://g.test/\n"
        "h\x1b[2J,https://h.test/\n"
    )
    assert source.entries == [Entry(A, "two lines"), Entry("https://h.test/", "h\\x1b[2J")]
    assert [problem.partition(":")[0] for problem in source.problems] == [f"line {n}" for n in range(4, 10)]
    assert "hunter2" not in str(source.problems)


def test_two_urls_on_a_line_are_not_read_as_one(read):
    source = read(f"{A}\n{B}\nhttps://c.test/,https://d.test/\n")
    assert list(source.urls) == [A, B]
    assert source.problems == ["line 3: it holds several URLs: give each a line of its own"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{A},One\nhttps://b.test/,Two\n", "none is headed url"),
        (f"name;address\nOne;{A}\n", "none is headed url"),
        (f"url,URL\n{A},{A}\n", "two url columns"),
        (TABLE.encode("utf-16")[:-1], "Save it as UTF-8"),
        (TABLE.encode("utf-32"), "Save it as UTF-8"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither an .xlsx workbook nor whole text"),
        (f"| Name | Address |\n|---|---|\n| One | `{A}` |\n", "none is headed url"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-9], "cut short"),
        ('{"mcpServers": {}}', "no server in the client's config"),
        ('{"theme": {}}', "not a registry's reply"),
        ('{"servers": [{"server": ', "not a registry's reply"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    with pytest.raises(BadInput, match="more than 1 MiB"):
        read(gzip.compress(b"\n" * 2**21))


def test_too_many_lines_are_refused(read):
    with pytest.raises(BadInput, match="more than 5,000,000 lines"):
        read(b"\n" * 5_000_001)


def test_a_saved_reply_gives_the_remotes_of_latest_versions(read):
    def template(**variable):
        return {"url": "https://{tenant}.t.test/", "variables": {"tenant": variable}}

    packaged = row("packaged")
    packaged["server"]["packages"] = [{"transport": {"url": "http://localhost:3000/"}}]
    servers = [
        row("one", "https://old.test/", latest=False),
        row("one", A, B),
        row("deprecated", "https://d.test/", status="deprecated"),
        row("deleted", "https://gone.test/", status="deleted"),
        row("filled", template(default="eu")),
        row("blank", template(), template(default="key", isSecret=True)),
        packaged,
        {"server": {"name": 7}},
        row("bad", "ws://w.test/"),
    ]
    source = read(gzip.compress(json.dumps({"servers": servers}, indent=1).encode()))
    assert [(entry.name, entry.url) for entry in source.entries] == [
        ("one", A),
        ("one", B),
        ("deprecated", "https://d.test/"),
        ("filled", "https://eu.t.test/"),
    ]
    assert source.templates == 2
    assert [problem.partition(":")[0] for problem in source.problems] == ["server 8", "server 9 (bad)"]


def test_every_spelling_of_a_path_names_one_source(read, tmp_path, monkeypatch):
    name = read(A).name
    (tmp_path / "link").symlink_to("servers.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    spellings = ["servers.csv", "./servers.csv", f"../{tmp_path.name}/servers.csv", "~/servers.csv", "link"]
    assert {files.read_file(spelling).name for spelling in spellings} == {name}


def test_a_shells_process_substitution_is_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, A.encode())
    os.close(writing)
    source = files.read_file(f"/dev/fd/{reading}")
    os.close(reading)
    assert (source.name, source.whole, list(source.urls)) == ("-", False, [A])


@given(st.lists(st.sampled_from([A, "url", "name", "\n---\n", *',;|\t"`#\n\r\0 ?[]()é']), max_size=40))
def test_no_text_raises_anything_but_a_clear_error(pieces):
    source = Source("servers.csv", "file")
    try:
        read_lines(source, "".join(pieces).splitlines(keepends=True))
    except BadInput as error:
        assert "servers.csv" in str(error)
    assert all(url.startswith(A) for url in source.urls)
