"""Reads the servers in a config file of Claude Desktop, Claude Code, Cursor, VS Code, Codex or Gemini.

No command in the file is run. An error message never quotes a value, because the value may be a secret.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import pyjson5

from dispatcher.catalog.files.variables import Prompted, filled
from muster_core.catalog.detector import is_credential
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.text import printable

MAX_CONFIG_LENGTH = 32 * 2**20
_JSON_START = re.compile(r"(?:\s|//[^\n]*\n|/\*.*?\*/)*+\{", re.DOTALL)
_JSON_SERVERS = re.compile(r'"mcpServers"\s*:|"servers"\s*:\s*[{/]')
_TOML_SERVERS = re.compile(r"^[ \t]*\[?[ \t]*mcp_servers[ \t]*[.\]=]", re.MULTILINE)
_BRIDGE = re.compile(r"(?:.*[/\\])?mcp-remote(?:@[\w.^~-]+|\.cmd)?")


@dataclass(frozen=True)
class RemoteServer:
    """A config entry for a server that is reached by URL."""

    name: str
    url: str = field(repr=False)
    """The URL as the file gives it, with its variables filled in."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    public: bool | None = field(default=None, kw_only=True)
    """The entry's `public` field, which Muster reads and clients ignore."""


@dataclass(frozen=True)
class LocalServer:
    """A config entry for a server that the client starts as a local command."""

    name: str
    command: str
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    """The variables that the file adds to the client's own environment."""
    cwd: str | None = None


@dataclass(frozen=True)
class UnusableServer:
    """A config entry that cannot be checked as it stands. `problem` says why."""

    name: str
    problem: str
    local: bool = False
    disabled: bool = False
    url: str = field(default="", repr=False)
    """The entry's URL, or an empty string if the URL could not be read."""
    prompted: bool = False
    """Whether the only problem is a missing value that the client would ask its user for."""
    public: bool | None = None


ConfiguredServer = RemoteServer | LocalServer | UnusableServer


class _Entry(msgspec.Struct):
    """The fields that any of the supported clients may put in a server's entry."""

    url: str = ""
    http_url: str = msgspec.field(name="httpUrl", default="")
    server_url: str = msgspec.field(name="serverUrl", default="")
    headers: dict[str, str | int] = {}
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    headers_helper: str = msgspec.field(name="headersHelper", default="")
    command: str = ""
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool | None] = {}
    env_vars: list[Any] = []
    cwd: str | None = None
    enabled: bool = True
    disabled: bool = False
    public: bool | None = None


def read_config(
    text: str, path: Path | None = None, environment: Mapping[str, str] = os.environ
) -> list[ConfiguredServer] | None:
    """Return the servers of a client's config in the file's order, or None if the text is not a config."""
    if len(text) > MAX_CONFIG_LENGTH:
        return None
    title = printable(str(path or "standard input"))
    try:
        if _JSON_START.match(text):
            document = pyjson5.decode(text) if _JSON_SERVERS.search(text) else {}
        else:
            document = tomllib.loads(text) if _TOML_SERVERS.search(text) else {}
    except (pyjson5.Json5Exception, tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"Cannot read {title}: its syntax is broken{_error_position(error, text)}.") from None
    if not (tables := list(_server_mappings(document))):
        return None
    if not any(tables):
        raise BadInput(f"There is no server in the client's config in {title}.")
    folder = (path.absolute().parent if path else Path.cwd()).resolve()
    folder = folder.parent if folder.name in (".vscode", ".cursor") else folder
    values = {
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": os.path.expanduser("~"),  # noqa: PTH111 (Path's raises for an unknown user)
        "pathSeparator": os.sep,
        **environment,
    }
    keys = [
        value for name, value in environment.items() if value and name in text and is_credential(name, value)
    ]
    servers = (_server(str(name), entry, values) for table in tables for name, entry in table.items())
    return [_unless_exposing(server, keys) for server in servers]


def _unless_exposing(server: ConfiguredServer, keys: list[str]) -> ConfiguredServer:
    """Return the server, or mark it unusable if storing its URL would reveal one of the secret `keys`.

    That happens when a secret stands in a part of the URL that Muster would not recognise and mask.
    """
    if isinstance(server, LocalServer) or not any(key in mask_url(server.url) for key in keys):
        return server
    problem = "its URL holds a secret variable where it would not be masked: send it in a header"
    return UnusableServer(server.name, problem, url=server.url)


def _error_position(error: Exception, text: str) -> str:
    """Return the position of a syntax error as words, such as " near line 3", or "" if it is unknown."""
    if near := re.search(r"near (\d+)", str(getattr(error, "message", ""))):
        return f" near line {1 + text.count(chr(10), 0, int(near[1]))}"
    line = re.search(r"\(at (line \d+)", str(error)) if isinstance(error, tomllib.TOMLDecodeError) else None
    return f" at {line[1]}" if line else ""


def _server_mappings(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each mapping of names to servers in the config.

    Most clients keep the mapping at the top level. VS Code's settings keep it under `mcp`, and Claude Code
    keeps a mapping for each project.
    """
    projects = document.get("projects")
    for holder in (document, document.get("mcp"), *(projects.values() if isinstance(projects, dict) else ())):
        for key in ("mcpServers", "servers", "mcp_servers"):
            if isinstance(holder, dict) and isinstance(holder.get(key), dict):
                yield holder[key]


def _server(name: str, given: Any, values: Mapping[str, str]) -> ConfiguredServer:
    """Turn one config entry into a remote, a local or an unusable server."""
    try:
        entry = msgspec.convert(given, _Entry)
    except msgspec.ValidationError as error:
        return UnusableServer(name, printable(str(error)))
    url = entry.http_url or entry.url or entry.server_url
    words = [entry.command, *map(str, entry.args)]
    local = bool(entry.command) and not url and not any(map(_BRIDGE.fullmatch, words))
    if entry.disabled or not entry.enabled:
        return UnusableServer(name, "it is disabled", local, disabled=True)
    try:
        if local:
            command, *args = (filled(word, values) for word in words)
            return LocalServer(
                name, command, args, _env(entry, values), entry.cwd and filled(entry.cwd, values)
            )
        if url:
            url = filled(url, values, bare=True)
            return RemoteServer(name, url, _headers(entry, values), public=entry.public)
        if not entry.command:
            raise BadInput("it has neither a url nor a command: add one of them")
        # mcp-remote fills in its headers from the environment that the file gives it.
        url = next((word for word in words if word.startswith(("http://", "https://", "${"))), "")
        values = {**values, **_env(entry, values)}
        url = filled(url, values)
        return RemoteServer(name, url, _bridged_headers(words, values), public=entry.public)
    except BadInput as error:
        prompted = isinstance(error, Prompted)
        return UnusableServer(name, str(error), local, url=url, prompted=prompted, public=entry.public)


def _env(entry: _Entry, values: Mapping[str, str]) -> dict[str, str]:
    passed_on = {name: values[name] for name in entry.env_vars if isinstance(name, str) and name in values}
    return passed_on | {
        name: filled(value, values, bare=True) if isinstance(value, str) else str(value).lower()
        for name, value in entry.env.items()
        if value is not None
    }


def _headers(entry: _Entry, values: Mapping[str, str]) -> dict[str, str]:
    if entry.headers_helper:
        raise BadInput("its headers come from a command, which is never run: write them under headers")
    written = entry.headers | {name: f"${{{variable}}}" for name, variable in entry.env_http_headers.items()}
    if entry.bearer_token_env_var:
        written["Authorization"] = f"Bearer ${{{entry.bearer_token_env_var}}}"
    return entry.http_headers | {name: filled(str(text), values, bare=True) for name, text in written.items()}


def _bridged_headers(words: list[str], values: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that an `mcp-remote` command line gives with `--header`."""
    lines = [line for flag, line in pairwise(words) if flag == "--header"]
    if not all(":" in line for line in lines):
        raise BadInput("write each --header as Name: value")
    pairs = (line.split(":", 1) for line in lines)
    return {name.strip(): filled(value, values).strip() for name, value in pairs}
