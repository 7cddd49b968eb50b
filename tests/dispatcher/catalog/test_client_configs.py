import json
import shlex

import pytest

from dispatcher.catalog.files import config_syntax
from dispatcher.catalog.files.client_configs import LocalServer
from dispatcher.catalog.files.reading import read_file
from muster.check.files import servers_in
from muster_core.errors import BadInput

URL = "https://wiki.test/mcp"
BEARER = {"Authorization": "Bearer t0ken"}
ENTRY = {"url": URL, "headers": BEARER}


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WIKI_TOKEN", "t0ken")
    monkeypatch.setenv("BLANK", " ")
    monkeypatch.delenv("UNSET", raising=False)

    def write(content, name="config"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    return write


def loaded(path):
    """Return each server's name, URL and headers, on which `targets add` and `check` must agree."""
    source = read_file(path)
    assert not source.problems and "t0ken" not in str(source.notices)
    assert all(entry.access.from_config for entry in source.entries)
    added = [(entry.name, entry.url, entry.access.login.headers) for entry in source.entries]
    assert added == [(one.name, one.url, one.headers) for one in servers_in(path) if hasattr(one, "headers")]
    return added


def command(line, **fields):
    program, *args = shlex.split(line.replace("URL", URL))
    return {"mcpServers": {"w": {"command": program, "args": args, **fields}}}


@pytest.mark.parametrize(
    "config",
    [
        {"w": ENTRY},
        {"$schema": "x", "w": ENTRY, "files": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}},
        {"model": "x", "mcp": {"w": ENTRY, "files": {"command": ["node", "a.js"]}, "org": {"enabled": True}}},
        {"context_servers": {"w": ENTRY, "extension": {"source": "extension", "settings": {}}}},
        {"amp.mcpServers": {"w": ENTRY}, "database.servers": {"db": {"url": "https://db.test"}}},
        {"mcp": {"inputs": [], "servers": {"w": ENTRY}}},
        {"name": "mine", "packages": [], "mcpServers": {"w": ENTRY}},
        f"```json\n{json.dumps({'w': ENTRY})}\n```\n",
        {"mcp.servers": {"w": ENTRY}},
        {"mcpServers": {"w": {"serverUrl": URL, "headers": BEARER, "env": None}}, "history": "\ud83d"},
        {
            "experimental": {
                "modelContextProtocolServers": [
                    {"name": "w", "transport": {"url": URL, "requestOptions": {"headers": BEARER}}}
                ]
            }
        },
        f'[[mcp_servers]]\nname = "w"\nurl = "{URL}"\nheaders = {{Authorization = "Bearer t0ken"}}',
        command("npx -y supergateway --streamableHttp URL --header 'Authorization:Bearer t0ken'"),
        command("cmd /c npx supergateway@3 --logLevel none --oauth2Bearer ${WIKI_TOKEN} --sse=URL"),
        command("uvx mcp-proxy --transport streamablehttp -H Authorization 'Bearer t0ken' URL"),
        command("/bin/mcp-proxy URL", env={"API_ACCESS_TOKEN": "t0ken"}),
        command(
            "npx mcp-remote --resource https://r.test --debug URL 99 --header 'Authorization: Bearer t0ken'"
        ),
        command("""sh -c 'npx mcp-remote URL --header "Authorization: Bearer $WIKI_TOKEN"'"""),
        {
            "mcp": {
                "w": {"command": ["mcp-proxy", URL], "environment": {"API_ACCESS_TOKEN": "{env:WIKI_TOKEN}"}}
            }
        },
        {
            "context_servers": {
                "w": {"command": {"path": "supergateway", "args": ["--sse", URL, "--oauth2Bearer=t0ken"]}}
            }
        },
    ],
)
def test_each_layout_and_bridge_gives_the_server(save, config):
    assert loaded(save(config)) == [("w", URL, BEARER)]


@pytest.mark.parametrize(
    "line",
    [
        "npx supergateway --stdio 'npx files' --baseUrl URL",
        "mcp-proxy --port 8080 uvx fetcher URL",
        "mcp-proxy --debug -- fetcher URL",
        "docker run supercorp/supergateway --sse http://host.docker.internal/sse",
        "node server.js URL",
    ],
)
def test_a_command_that_is_not_a_bridge_to_a_url_stays_local(save, line):
    assert [type(server) for server in servers_in(save(command(line)))] == [LocalServer]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("${UNSET:-}", {}),
        ("Bearer ${UNSET:-}", {}),
        ("Bearer {env:UNSET}", {}),
        ("Bearer ${WIKI_TOKEN:-}", BEARER),
        ("Bearer {env:WIKI_TOKEN}", BEARER),
        ("Bearer ${UNSET:-${WIKI_TOKEN}}", BEARER),
        ("Bearer ${{ secrets.WIKI_TOKEN }}", BEARER),
    ],
)
def test_a_header_is_sent_only_if_it_has_a_value(save, written, sent):
    path = save({"w": {"url": URL, "headers": {"Authorization": written}}})
    assert loaded(path) == [("w", URL, sent)]
    assert ("Authorization" in str(read_file(path).notices)) == (not sent)


def test_a_value_from_a_file_is_not_read(save):
    source = read_file(save({"w": {"url": URL, "headers": {"X-Key": f"{{file:{save('t0ken', 'key')}}}"}}}))
    assert source.entries[0].access.login.headers == {} and "does not read" in source.notices[0]


def test_codex_skips_an_unset_header_but_needs_its_token(save):
    start = f'[mcp_servers.w]\nurl = "{URL}"\nhttp_headers = {{D = "fixed"}}\n'
    path = save(start + 'env_http_headers = {A = "UNSET", B = "BLANK", C = "WIKI_TOKEN", D = "UNSET"}')
    assert loaded(path) == [("w", URL, {"C": "t0ken", "D": "fixed"})]
    assert (
        "UNSET is empty or not set" in read_file(save(start + 'bearer_token_env_var = "UNSET"')).problems[0]
    )


BOTH = {"mcpServers": {"on": {"url": URL}, "off": {"url": "https://off.test/${UNSET}"}}}
OFF = {"disabledMcpServers": ["off"]}


@pytest.mark.parametrize(
    "config",
    [
        {"projects": {"/a": BOTH | OFF, "/b": {"disabledMcpServers": ["on"]}}},
        BOTH | {"projects": {"/a": {"disabledMcpServers": ["on", "off"]}, "/b": OFF}},
        BOTH | OFF,
        BOTH | {"deniedMcpServers": [{"serverName": "off"}]},
        BOTH | {"mcp": {"excluded": ["off"]}},
        BOTH | {"mcp": {"allowed": ["on"]}},
        {"mcp": {"on": {"url": URL}, "off": {"enabled": False}}},
    ],
)
def test_a_disabled_server_is_named_and_skipped(save, config):
    assert loaded(path := save(config)) == [("on", URL, {})]
    assert read_file(path).notices == ["server off: skipped, since it is disabled."]


def test_claude_codes_settings_disable_a_projects_server(save, tmp_path):
    path = save({name: {"url": URL} for name in "abc"}, ".mcp.json")
    save({"disabledMcpjsonServers": ["a"]}, ".claude/settings.local.json")
    save("{ broken", ".claude/settings.json")
    projects = {str(tmp_path): {"disabledMcpServers": ["b"]}, "/other": {"disabledMcpServers": ["c"]}}
    save({"projects": projects}, "home/.claude.json")
    assert loaded(path) == [("c", URL, {})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('// mine\n{"theme": "t0ken",}', "no MCP server"),
        ({"name": "package", "repository": {"type": "git", "url": URL}}, "no MCP server"),
        ('model = "t0ken"\n', "no MCP server"),
        ({"name": "plugin", "mcpServers": "./.mcp.json"}, "names another file"),
        (f"name: mine\nmcpServers:\n  - name: w\n    url: {URL}\n", "it is YAML"),
        (f"extensions:\n  w:\n    uri: {URL}\n", "it is YAML"),
        ('{"w": {\n"url": "t0ken"\n"type": "http"}}', "JSON syntax is broken near line 3"),
        ('{"w": {\n"url": "t0ken"}\n', "JSON syntax is broken at line 2, where it ends"),
        ('"mcpServers": {"w": {}}', "JSON syntax is broken near line 1"),
        ("[mcp_servers.w]\nurl = t0ken\n", "TOML syntax is broken at line 2"),
        pytest.param('{"a":' * 100_000, "nested more than 200", id="deep"),
    ],
)
@pytest.mark.parametrize("reader", [read_file, servers_in])
def test_a_file_without_usable_servers_is_refused_with_its_cause(save, reader, content, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        reader(save(content))
    assert "t0ken" not in str(refusal.value).rpartition("/config")[2]


def test_the_size_limit_applies_to_configs_and_not_to_a_registrys_reply(save, monkeypatch):
    monkeypatch.setattr(config_syntax, "MAX_CONFIG_LENGTH", 2**20)
    history = {"history": "x" * 2**20}
    with pytest.raises(BadInput, match="larger than 1 MiB, the limit for a client's config"):
        read_file(save(history | BOTH))
    reply = history | {"servers": [{"server": {"name": "w", "remotes": [{"url": URL}]}}]}
    assert list(read_file(save(reply)).urls) == [URL]


@pytest.mark.parametrize("heading", ["[production]\n", "servers:\n"])
def test_a_list_under_a_heading_is_still_a_list(save, heading):
    assert list(read_file(save(f"{heading}- {URL}\n", "list.yaml")).urls) == [URL]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("app.code-workspace", {"folders": [], "settings": {"mcp": {"servers": {"w": ENTRY}}}}),
        (
            "devcontainer.json",
            {"name": "app", "customizations": {"vscode": {"mcp": {"servers": {"w": ENTRY}}}}},
        ),
    ],
)
def test_vs_code_s_workspaces_and_containers_load(save, name, content):
    assert loaded(save(content, name)) == [("w", URL, BEARER)]
