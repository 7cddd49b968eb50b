"""Writes the command or the config that adds a server to each app, and says which apps cannot use it."""

import json
import shlex
from typing import NamedTuple

from analytics.site.server.connection import Connection, is_on_the_web
from muster_core.records.explanation import ShownApp
from muster_core.records.findings.tools import APPS


class Setup(NamedTuple):
    """Tells a visitor how to add the server to one app."""

    app: str
    steps: str
    """What to do with `text`. Backticks mark code."""
    text: str
    rules: str = ""
    """The key in `APPS` of the rules by which this app refuses tools. It is empty if Muster has none."""
    obstacle: str = ""
    """Why the app cannot connect at all. It is empty if no such reason is known."""

    def result(self, apps: list[ShownApp]) -> str:
        """Return what is known about the app and the server's tools, such as `refuses` or `unknown`."""
        name = APPS[self.rules].name if self.rules else None
        return next((app.result for app in apps if app.name == name), "unknown")


def setups_for(to: Connection) -> list[Setup]:
    return [write(to) for write in (_claude_code, _claude, _chatgpt, _vs_code, _cursor, _gemini_cli, _codex)]


def _add_command(program: str, to: Connection) -> str:
    # Claude Code's header option takes every word after it, so the headers come last.
    headers = (word for name, value in to.headers.items() for word in ("--header", f"{name}: {value}"))
    return shlex.join([program, "mcp", "add", "--transport", to.transport, to.name, to.url, *headers])


def _config(key: str, to: Connection, **members: str) -> str:
    server = {**members, "url": to.url, **({"headers": to.headers} if to.headers else {})}
    return json.dumps({key: {to.name: server}}, indent=2)


def _cloud_obstacle(to: Connection) -> str:
    if is_on_the_web(to.url):
        return ""
    return "It connects from its maker's own computers, so it needs a public https address."


def _claude_code(to: Connection) -> Setup:
    login = " Then enter `/mcp` in Claude Code to log in." if to.login == "oauth" else ""
    return Setup("Claude Code", f"Run this in a terminal.{login}", _add_command("claude", to), "claude")


def _claude(to: Connection) -> Setup:
    steps = "Open Customize, then Connectors, choose Add custom connector, and paste this URL."
    if to.login == "oauth":
        steps += " Then choose Connect to log in."
    if to.headers:
        headers = ", ".join(f"`{name}: {value}`" for name, value in to.headers.items())
        steps += f" It works only if your form has a field for request headers. Enter {headers} there."
    return Setup("Claude", steps, to.url, "claude", _cloud_obstacle(to))


def _chatgpt(to: Connection) -> Setup:
    choice = {"oauth": " Choose OAuth.", "none": " Choose No Authentication."}.get(to.login, "")
    steps = f"Turn on developer mode in the settings, create an app, and paste this URL.{choice}"
    no_headers = "It offers OAuth or no login, and cannot send the header that this server needs."
    return Setup(
        "ChatGPT", steps, to.url, "chatgpt", _cloud_obstacle(to) or (no_headers if to.headers else "")
    )


def _vs_code(to: Connection) -> Setup:
    steps = "Run the command MCP: Open User Configuration, and add this to `mcp.json`."
    return Setup("VS Code", steps, _config("servers", to, type=to.transport), "vscode")


def _cursor(to: Connection) -> Setup:
    return Setup("Cursor", "Add this to `~/.cursor/mcp.json`.", _config("mcpServers", to), "cursor")


def _gemini_cli(to: Connection) -> Setup:
    login = f" Then enter `/mcp auth {to.name}` in Gemini CLI to log in." if to.login == "oauth" else ""
    return Setup(
        "Gemini CLI", f"Run this in your project's folder.{login}", _add_command("gemini", to), "gemini"
    )


def _codex(to: Connection) -> Setup:
    if to.transport == "sse":
        return Setup(
            "Codex", "", "", obstacle="It does not speak the older HTTP+SSE transport of this server."
        )
    if not to.headers:
        login = f" If no login opens, run `codex mcp login {to.name}`." if to.login == "oauth" else ""
        command = shlex.join(["codex", "mcp", "add", to.name, "--url", to.url])
        return Setup("Codex", f"Run this in a terminal.{login}", command)
    # The command has no option for headers. These values are ASCII, for which JSON and TOML strings agree.
    headers = ", ".join(f"{json.dumps(name)} = {json.dumps(value)}" for name, value in to.headers.items())
    config = f"[mcp_servers.{to.name}]\nurl = {json.dumps(to.url)}\nhttp_headers = {{ {headers} }}"
    return Setup("Codex", "Add this to `~/.codex/config.toml`.", config)
