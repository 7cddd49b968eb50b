"""Finds the servers' entries in a client's settings, and tells which of them the client has switched off.

Clients differ in the key under which they keep their servers, and hardly at all in the entries. So this
module has one table of keys, and it never asks which client wrote the file.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from dispatcher.catalog.files.config_syntax import MAX_CONFIG_LENGTH, parse_config
from muster_core.errors import BadInput

_SERVER_KEYS = (
    "mcpServers",  # Most clients. Amp puts its own name in front, as in amp.mcpServers.
    "servers",  # VS Code
    "mcp.servers",
    "mcp_servers",  # Codex
    "context_servers",  # Zed
    "modelContextProtocolServers",  # Continue
)
_SECTIONS = (
    ("mcp",),
    ("experimental",),  # Continue
    ("settings", "mcp"),  # VS Code's .code-workspace
    ("customizations", "vscode", "mcp"),  # devcontainer.json
)
"""The sections in which a client may keep those keys, besides the top level."""
_ADDRESS_KEYS = {"url", "httpUrl", "serverUrl", "command"}
_DISABLING_KEYS = ("disabledMcpServers", "deniedMcpServers", "excludeMCPServers", "excluded")
_ALLOWING_KEYS = ("allowMCPServers", "allowed")


class Found(NamedTuple):
    """One server's entry, as the file gives it."""

    name: str
    entry: Any
    switched_off: bool
    """Whether a list of names outside the entry, such as `disabledMcpServers`, disables the server."""


def find_entries(document: dict[str, Any], title: str, path: Path | None) -> list[Found]:
    """Return the entries in a client's settings, or raise `BadInput` with the reason why there is none."""
    projects = [_mapping(project) for project in _mapping(document.get("projects")).values()]
    holders = [document, *(reduce(_member, keys, document) for keys in _SECTIONS)]
    tables = [table for holder in holders for table in _tables(holder)]
    entries = [pair for table in tables for pair in _named(table)] + _bare_entries(document, flat=not tables)

    disabled = _names(holders, _DISABLING_KEYS) | _disabled_for_project(path)
    # Claude Code disables a server in one project at a time. A shared server is in use while any has it on.
    in_projects = [_names([project], _DISABLING_KEYS) for project in projects]
    everywhere = disabled | (set.intersection(*in_projects) if projects else set())
    allowed = _names(holders, _ALLOWING_KEYS)
    found = [
        Found(name, entry, name in everywhere or (bool(allowed) and name not in allowed))
        for name, entry in entries
    ]
    for project, off in zip(projects, in_projects, strict=True):
        for table in _tables(project):
            tables.append(table)
            found += [Found(name, entry, name in off or name in disabled) for name, entry in _named(table)]
    if found:
        return found
    if any(isinstance(table, str) for table in tables):
        raise BadInput(f"The config in {title} only names another file that has its servers. Give that file.")
    if tables:
        raise BadInput(f"There is no server in the client's config in {title}.")
    raise BadInput(
        f"There is no MCP server in {title}: it has no section such as mcpServers, servers, mcp, "
        "mcp_servers or context_servers, and it is not a registry's reply. Give the file in which your "
        "client keeps its servers, or a list with one URL on each line."
    )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _member(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return _mapping(holder.get(key))


def _tables(holder: dict[str, Any]) -> list[Any]:
    return [table for key, table in holder.items() if key in _SERVER_KEYS or key.endswith(".mcpServers")]


def _named(table: Any) -> Iterator[tuple[str, Any]]:
    """Yield the names and entries in a mapping or a list. An entry without a name gets its number."""
    yield from _mapping(table).items()
    for number, entry in enumerate(table if isinstance(table, list) else [], 1):
        yield str(_mapping(entry).get("name") or number), entry


def _bare_entries(document: dict[str, Any], *, flat: bool) -> list[tuple[str, Any]]:
    """Return the entries that stand directly under `mcp`, as in opencode, or at the top, as in a plugin.

    The top level counts only with `flat`, and only if it holds nothing but objects. Otherwise the
    `repository` of a `package.json` would be taken for a server.
    """
    section = _mapping(document.get("mcp"))
    if entries := [pair for pair in section.items() if _is_entry(pair[1], "enabled", "type")]:
        return [pair for pair in entries if pair[0] not in _SERVER_KEYS]
    top = {key: value for key, value in document.items() if not key.startswith(("$", "_", "//"))}
    if flat and all(isinstance(value, dict) for value in top.values()) and any(map(_is_entry, top.values())):
        return list(top.items())
    return []


def _is_entry(value: Any, *other_keys: str) -> bool:
    return any(not isinstance(_mapping(value).get(key, {}), dict) for key in (*_ADDRESS_KEYS, *other_keys))


def _names(holders: list[dict[str, Any]], keys: tuple[str, ...]) -> set[str]:
    """Return the names that the holders list under any of the keys, as text or as `{"serverName": ...}`."""
    lists = [holder[key] for holder in holders for key in keys if isinstance(holder.get(key), list)]
    names = (_mapping(item).get("serverName", item) for items in lists for item in items)
    return {name for name in names if isinstance(name, str)}


def _disabled_for_project(path: Path | None) -> set[str]:
    """Return the servers of a project's `.mcp.json` that Claude Code's own settings files disable."""
    if path is None or path.name != ".mcp.json":
        return set()
    folder, home = path.resolve().parent, Path(os.path.expanduser("~"))  # noqa: PTH111
    holders = [
        _mapping(_mapping(_settings(home / ".claude.json").get("projects")).get(str(folder))),
        _settings(home / ".claude/settings.json"),
        _settings(folder / ".claude/settings.json"),
        _settings(folder / ".claude/settings.local.json"),
    ]
    return _names(holders, (*_DISABLING_KEYS, "disabledMcpjsonServers"))


def _settings(path: Path) -> dict[str, Any]:
    """Return the settings in a file that the user did not name, or none if the file cannot be read."""
    with suppress(OSError, UnicodeError, BadInput):
        if path.is_file() and path.stat().st_size <= MAX_CONFIG_LENGTH:
            return parse_config(path.read_text("utf-8-sig"), path.name) or {}
    return {}
