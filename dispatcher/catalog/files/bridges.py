"""Reads the URL and headers from the command line of a bridge, without running the command.

A bridge, such as `mcp-remote`, is a local program through which a client reaches a remote server. Some
bridges can also serve a local command over HTTP, and such a command line stays a local command.
"""

import re
import shlex
from collections import deque
from contextlib import suppress
from typing import NamedTuple

_BRIDGE = re.compile(
    r"(?:.*[/\\])?(?:mcp-remote|supergateway|mcp[-_]proxy)(?:(?:@|==|:)[\w.^~-]+|\.cmd|\.exe)?"
)
_URL_OR_VARIABLE = re.compile(r"https?://|\$|\{env:", re.IGNORECASE)
_HEADER = re.compile(r"[\w-]+:(?!//)")
_URL_FLAGS = ("--sse", "--streamableHttp", "--streamable-http")
_OTHER_URL_FLAGS = ("--resource", "--token-url", "--baseUrl", "--allow-origin", "--cors", "--client-secret")
"""The flags whose value may look like a URL or a variable, but is not the server's URL."""
_SERVING_FLAGS = ("--stdio", "--named-server", "--named-server-config")


class Bridged(NamedTuple):
    """What a bridge connects to. The variables in it are not filled in yet."""

    url: str
    headers: list[str]
    """The headers as "Name: value" lines."""
    takes_token: bool
    """Whether the bridge also sends the variable `API_ACCESS_TOKEN` as a bearer token, as mcp-proxy does."""


def read_bridge(words: list[str]) -> Bridged | None:
    """Return what a command line connects to, or None unless it is a bridge to a remote server."""
    rest = deque(_from_bridge(words))
    url, headers = "", []

    def take() -> str:
        return rest.popleft() if rest else ""

    takes_token = bool(re.search(r"mcp[-_]proxy", take()))
    while rest:
        word = take()
        if word.startswith("--") and "=" in word:
            word, value = word.split("=", 1)
            rest.appendleft(value)
        if word in _SERVING_FLAGS:
            return None
        if word in _URL_FLAGS:
            url = take()
        elif word == "--header":
            headers.append(take())
            while rest and _HEADER.match(rest[0]):
                headers.append(take())
        elif word in ("--headers", "-H"):
            name = take()
            headers.append(name if ":" in name else f"{name}: {take()}")
        elif word == "--oauth2Bearer":
            headers.append(f"Authorization: Bearer {take()}")
        elif word.startswith("-"):
            has_value = word != "--" and rest and not rest[0].startswith("-")
            if has_value and (word in _OTHER_URL_FLAGS or not _URL_OR_VARIABLE.match(rest[0])):
                take()
        elif _URL_OR_VARIABLE.match(word):
            url = url or word
        elif not url and not _BRIDGE.fullmatch(word):
            return None
    # Docker's name for this machine leads nowhere outside a container, so only the command can reach it.
    return Bridged(url, headers, takes_token) if url and "//host.docker.internal" not in url else None


def _from_bridge(words: list[str]) -> list[str]:
    """Return the bridge's name and arguments, which may all be in one word, as in `sh -c "npx ..."`."""
    lines = [words]
    if len(words) == 1 or words[-2].lower() in ("-c", "-lc", "/c"):
        with suppress(ValueError):
            lines.insert(0, shlex.split(words[-1]))
    for line in lines:
        for number, word in enumerate(line):
            if _BRIDGE.fullmatch(word):
                return line[number:]
    return []
