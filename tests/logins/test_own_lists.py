import json
from datetime import UTC, datetime

import pytest

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.catalog.files.reading import read_file
from dispatcher.catalog.sources import moves
from muster_core.errors import BadInput

URL = "https://notes.test/mcp"
BEARER = {"Authorization": "Bearer t0ken"}
CONFIGS = {
    "claude": '{"mcpServers": {"n": {"url": "${BASE:-https://notes.test}/mcp", "headers":'
    ' {"Accept": "*/*", "Authorization": "Bearer ${NOTES_TOKEN}"}}}}',
    "projects": '{"projects": {"/p": {"mcpServers": {"n": {"url": "URL", "headers":'
    ' {"Authorization": "Bearer t0ken"}}}}}}',
    "bridge": '{"mcpServers": {"n": {"command": "npx", "env": {"AUTH": "Bearer t0ken"},'
    ' "args": ["-y", "mcp-remote@latest", "URL", "--header", "Authorization:${AUTH}"]}}}',
    "vscode": '// ours\n{"servers": {"n": {"url": "URL", /* x */ "headers":'
    ' {"Authorization": "Bearer ${env:NOTES_TOKEN}"},},},}',
    "gemini": '{"mcpServers": {"n": {"httpUrl": "URL", "headers":'
    ' {"Authorization": "Bearer $NOTES_TOKEN"}}}}',
    "codex": '[mcp_servers.n]\nurl = "URL"\nbearer_token_env_var = "NOTES_TOKEN"\n'
    '[mcp_servers.off]\nurl = "https://off.test"\nenabled = false',
    "table": "name,url,headers\nn,URL,Authorization: Bearer ${NOTES_TOKEN}",
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "t0ken")

    def save_and_read(text, name="list"):
        (tmp_path / name).write_text(text.replace("URL", URL))
        return read_file(str(tmp_path / name))

    return save_and_read


@pytest.fixture
def add(store, read):
    def sync(text, name="list"):
        for addition in moves.compare(store, [read(text, name)]):
            moves.add(store, addition, datetime.now(UTC))
        return scheduled_endpoints(store)

    return sync


def private(store):
    return {url for (url,) in store.stream("SELECT url FROM private_urls")}


@pytest.mark.parametrize("client", CONFIGS)
def test_each_format_gives_the_url_and_its_headers(read, client):
    source = read(CONFIGS[client])
    assert [(one.name, one.url, one.access.login.headers) for one in source.entries] == [("n", URL, BEARER)]
    assert not source.problems


def test_what_cannot_be_used_is_named_without_its_secrets(read):
    servers = {
        "files": {"command": "npx", "args": ["server", "--key", "t0ken"]},
        "asked": {"url": URL, "headers": {"X-Key": "${input:key}"}},
        "unset": {"url": "https://b.test", "headers": {"X-Key": "${NOT_SET_ANYWHERE}"}},
        "exposed": {"url": "https://c.test/${NOTES_TOKEN}/mcp"},
    }
    source = read(json.dumps({"mcpServers": servers}))
    assert [(entry.url, entry.access.login.headers) for entry in source.entries] == [(URL, {})]
    said = source.notices + source.problems
    causes = ["local command", "outside VS Code", "NOT_SET_ANYWHERE", "would not be masked"]
    assert all(cause in line and "t0ken" not in line for cause, line in zip(causes, said, strict=True))
    with pytest.raises(BadInput, match="near line 2"):
        read('{"mcpServers":\n {"a" "t0ken"}}')


def test_a_server_json_supplies_no_headers_and_names_no_variable(read):
    remotes = [{"url": URL, "headers": [{"name": "X-Key", "value": "x"}]}, {"url": URL + "?k=${NOTES_TOKEN}"}]
    source = read(json.dumps({"name": "test.notes/notes", "remotes": remotes}))
    assert [(one.name, one.url, one.access) for one in source.entries] == [("test.notes/notes", URL, None)]


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("headers", "t0ken", "Name: value"),
        ("headers", "Authorization: Bearer", "no token"),
        ("oauth_client_secret", "t0ken", "oauth_token_url"),
        ("health_arguments", "t0ken", "JSON object"),
        ("regions", "t0ken!", "region's name"),
        ("public", "t0ken", "yes or no"),
    ],
)
def test_a_bad_cell_refuses_its_row(read, column, cell, cause):
    source = read(f"url,{column}\nURL,{cell}")
    assert (source.entries, source.spared) == ([], {URL})
    assert cause in source.problems[0] and "t0ken" not in source.problems[0]


def test_an_endpoint_is_private_until_a_row_says_otherwise(store, add):
    (first,) = add("url,headers,regions\nURL,X-Key: one; X-Team: a,eu")
    assert (first.access.login.headers, first.access.regions) == ({"X-Key": "one", "X-Team": "a"}, ("eu",))
    assert add("url,headers\nURL,X-Key: ${NOT_SET_ANYWHERE}") == [first]
    assert add("url,public\nURL,yes", "other")[0].access.regions == ("eu",)
    assert private(store) == {URL}
    assert not add("url\nURL")[0].access.login.headers
    assert private(store) == {URL}
    add("url,headers,public\nURL,X-Key: two,yes")
    assert private(store) == set()


def test_an_unset_variable_in_the_url_of_a_config_retires_nothing(add, monkeypatch):
    config = '{"mcpServers": {"a": {"url": "URL?key=${NOTES_TOKEN}"}, "b": {"url": "URL"}}}'
    before = add(config)
    monkeypatch.delenv("NOTES_TOKEN")
    assert len(before) == 2 and add(config) == before


def test_a_key_in_a_path_is_private_again_once_no_row_says_public(store, add):
    url = f"https://notes.test/s/{'a1b2c3d4' * 4}/mcp"
    (endpoint,) = add(f"url,public\n{url},yes")
    assert private(store) == set()
    add(url)
    assert private(store) == {endpoint.url}


@pytest.mark.parametrize("shape", ["https://notes.test/mcp?key={}", "https://notes.test/s/{}/mcp"])
def test_a_new_key_in_a_url_keeps_the_endpoint(store, add, shape):
    old, new = (shape.format(key * 4) for key in ("a1b2c3d4", "9f8e7d6c"))
    (first,) = add(old)
    for real in (new, new, old, new):
        assert [(one.url, one.secret_url) for one in add(real)] == [(first.url, real)]
    assert private(store) == {first.url}
    assert {one.secret_url for one in add(f"{old}\n{new}")} == {old, new}
