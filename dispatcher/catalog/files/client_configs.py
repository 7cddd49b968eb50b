"""Reads the servers in an MCP client's config file, such as Claude Code's `.mcp.json`.

No command in the file is run. An error message never quotes a value, because the value may be a secret.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from dispatcher.catalog.files.bridges import Bridged, read_bridge
from dispatcher.catalog.files.config_layouts import Found, find_entries
from dispatcher.catalog.files.config_syntax import parse_config
from dispatcher.catalog.files.variables import Prompted, filled
from dispatcher.catalog.files.watch_cells import WATCH_COLUMNS
from muster_core.catalog.detector import is_credential
from muster_core.catalog.masking import mask_url
from muster_core.errors import BadInput
from muster_core.text import printable

_NO_TOKEN = re.compile(r"\s*[\w-]+\s+")
"""Matches a header's value that has a scheme, such as Bearer, and nothing after it."""
_SETTINGS_ONLY = {"enabled", "settings", "source", "remote"}
"""The keys of an entry that only adjusts a server, as for one that a Zed extension brings."""


@dataclass(frozen=True)
class RemoteServer:
    """A config entry for a server that is reached by URL."""

    name: str
    url: str = field(repr=False)
    """The URL as the file gives it, with its variables filled in."""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    public: bool | None = field(default=None, kw_only=True)
    """The entry's `public` field, which Muster reads and clients ignore."""
    watch: dict[str, str] = field(default_factory=dict, kw_only=True)
    """The entry's `every` and `slower_than` fields, if it has them. Clients ignore these too."""
    left_out: tuple[str, ...] = field(default=(), kw_only=True)
    """The names of the optional headers that are not sent, because they have no value."""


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
    """Whether the entry is skipped without being a mistake, as when it is disabled."""
    url: str = field(default="", repr=False)
    """The entry's URL, or an empty string if the URL could not be read."""
    prompted: bool = False
    """Whether the only problem is a missing value that the client would ask its user for."""
    public: bool | None = None
    watch: dict[str, str] = field(default_factory=dict)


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
    title = printable(str(path or "standard input"))
    if (document := parse_config(text, title, path.suffix.lower() if path else "")) is None:
        return None
    entries = find_entries(document, title, path)
    folder = (path.absolute().parent if path else Path.cwd()).resolve()
    folder = folder.parent if folder.name in (".vscode", ".cursor", ".roo") else folder
    values = {
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": os.path.expanduser("~"),  # noqa: PTH111 (Path's raises for an unknown user)
        "pathSeparator": os.sep,
        "CLAUDE_PLUGIN_ROOT": str(folder.parent if folder.name == ".claude-plugin" else folder),
        **environment,
    }
    keys = [
        value for name, value in environment.items() if value and name in text and is_credential(name, value)
    ]
    return [_unless_exposing(_server(found, values), keys) for found in entries]


def _unless_exposing(server: ConfiguredServer, keys: list[str]) -> ConfiguredServer:
    """Return the server, or mark it unusable if storing its URL would reveal one of the secret `keys`.

    That happens when a secret stands in a part of the URL that Muster would not recognise and mask.
    """
    if isinstance(server, LocalServer) or not any(key in mask_url(server.url) for key in keys):
        return server
    problem = "its URL holds a secret variable where it would not be masked: send it in a header"
    return UnusableServer(server.name, problem, url=server.url)


def _in_common_form(given: Any) -> Any:
    """Rewrite an entry's fields that some clients nest or spell differently, into the fields of `_Entry`."""
    if not isinstance(given, dict):
        return given
    entry = dict(given)
    # Continue nests the address and the headers. Older versions of Zed nest the command.
    for key in ("transport", "requestOptions", "command"):
        if isinstance(nested := entry.get(key), dict):
            entry |= {key: nested.get("path"), **nested}
    # opencode writes a command and its arguments as one list.
    if isinstance(words := entry.get("command"), list) and words:
        entry |= {"command": words[0], "args": words[1:]}
    entry.setdefault("env", entry.get("environment"))
    return {key: value for key, value in entry.items() if value is not None}


def _server(found: Found, values: Mapping[str, str]) -> ConfiguredServer:
    """Turn one config entry into a remote, a local or an unusable server."""
    name, given = found.name, _in_common_form(found.entry)
    fields = given if isinstance(given, dict) else {}
    if found.switched_off or fields.get("disabled") is True or fields.get("enabled") is False:
        return UnusableServer(name, "it is disabled", disabled=True)
    if fields and fields.keys() <= _SETTINGS_ONLY:
        return UnusableServer(name, "it is defined elsewhere, such as in an extension", disabled=True)
    try:
        entry = msgspec.convert(given, _Entry)
    except msgspec.ValidationError as error:
        return UnusableServer(name, printable(str(error)))
    url = entry.http_url or entry.url or entry.server_url
    words = [entry.command, *map(str, entry.args)]
    bridged = None if url else read_bridge(words)
    watch = {key: str(fields[key]) for key in WATCH_COLUMNS if key in fields}
    local = bool(entry.command) and not url and not bridged
    try:
        if local:
            command, *args = (filled(word, values) for word in words)
            return LocalServer(
                name, command, args, _env(entry, values), entry.cwd and filled(entry.cwd, values)
            )
        if bridged:
            # A bridge fills in its headers from the environment that the file gives it.
            url = bridged.url
            values = {**values, **_env(entry, values)}
        elif not url:
            raise BadInput("it has neither a url nor a command: add one of them")
        url = filled(url, values, bare=True)
        headers = _bridged_headers(bridged, entry, values) if bridged else _headers(entry, values)
    except BadInput as error:
        prompted = isinstance(error, Prompted)
        return UnusableServer(
            name, str(error), local, url=url, prompted=prompted, public=entry.public, watch=watch
        )
    sent = {header: value for header, value in headers.items() if value}
    left_out = tuple(header for header in headers if header not in sent)
    return RemoteServer(name, url, sent, public=entry.public, watch=watch, left_out=left_out)


def _env(entry: _Entry, values: Mapping[str, str]) -> dict[str, str]:
    passed_on = {name: values[name] for name in entry.env_vars if isinstance(name, str) and name in values}
    return passed_on | {
        name: filled(value, values, bare=True, optional=True)
        if isinstance(value, str)
        else str(value).lower()
        for name, value in entry.env.items()
        if value is not None
    }


def _headers(entry: _Entry, values: Mapping[str, str]) -> dict[str, str]:
    if entry.headers_helper:
        raise BadInput("its headers come from a command, which is never run: write them under headers")
    written = {name: _header_value(str(text), values) for name, text in entry.headers.items()}
    headers = entry.http_headers | written
    # Codex skips a header whose variable is unset or blank, but refuses to start without its bearer token.
    for name, variable in entry.env_http_headers.items():
        headers[name] = values.get(variable, "").strip() or headers.get(name, "")
    if entry.bearer_token_env_var:
        headers["Authorization"] = filled(f"Bearer ${{{entry.bearer_token_env_var}}}", values)
    return headers


def _bridged_headers(bridged: Bridged, entry: _Entry, values: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that a bridge sends."""
    if not all(":" in line for line in bridged.headers):
        raise BadInput("write each --header as Name: value")
    pairs = (line.split(":", 1) for line in bridged.headers)
    headers = {name.strip(): _header_value(text, values) for name, text in pairs}
    if bridged.takes_token and entry.env.get("API_ACCESS_TOKEN"):
        headers["Authorization"] = _header_value("Bearer ${API_ACCESS_TOKEN:-}", values)
    return headers


def _header_value(text: str, values: Mapping[str, str]) -> str:
    """Fill in a header's variables. Return "" if that leaves no value, as `Bearer ${KEY:-}` does."""
    value = filled(text, values, bare=True, optional=True)
    return "" if text.endswith("}") and _NO_TOKEN.fullmatch(value) and value in text else value.strip()
