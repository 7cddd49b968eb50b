"""Tells whether a text is a config in JSON or TOML, and parses it.

An error message gives a line number but never the line, because the line may hold a secret.
"""

import json
import re
import tomllib
from contextlib import suppress
from typing import Any

import msgspec
import pyjson5

from muster_core.errors import BadInput

MAX_CONFIG_LENGTH = 32 * 2**20
_DEEPEST = 200
# The second form is an object that was copied from a manual without its outer braces.
_JSON = re.compile(
    r"""(?:\s|//[^\n]*\n|/\*.*?\*/)*+(?:\{\s*(?:["'}/\u201c#]|\w+\s*:|\Z)|"[\w.]+"\s*:\s*\{)""", re.DOTALL
)
_FENCED = re.compile(r"\s*```\w*(.*)```\s*", re.DOTALL)
_REPLY = re.compile(r'\s*\{\s*"servers"\s*:\s*\[')
_COMMENTS = r"(?:\s|#[^\n]*\n|---\s)*+"
_TOML = re.compile(rf"{_COMMENTS}(?:[\w.-]+[ \t]*=[ \t]*[\"'\[{{\dtf]|\[[^\n]+\][ \t\r]*\n)")
_TOML_SERVERS = re.compile(r"^[ \t\[]*mcp_servers[ \t]*[.\]=]", re.MULTILINE)
_YAML = re.compile(rf"{_COMMENTS}(?:- )?[\w$.-]+:\s")
_YAML_SERVERS = re.compile(r"^[ -]+(?:ur[li]|command|cmd): |^mcp_?[sS]ervers:", re.MULTILINE)


def parse_config(text: str, title: str, suffix: str = "") -> dict[str, Any] | None:
    """Return the settings in a JSON or TOML text, or None for another kind of text, such as a list of URLs.

    `title` names the file in messages, and `suffix` is the end of its name, such as ".toml". Raises
    `BadInput` for a config that is broken, too large or written in YAML.
    """
    # A config that was copied from a manual may still have its code fence.
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    if _JSON.match(text):
        return None if _is_from_registry(text) else _json(_within_limit(text, title), title)
    surely_toml = len(text) <= MAX_CONFIG_LENGTH and _TOML_SERVERS.search(text)
    if surely_toml or _TOML.match(text):
        try:
            return tomllib.loads(_within_limit(text, title))
        except (ValueError, RecursionError) as error:
            if surely_toml or suffix == ".toml":
                line = re.search(r"\(at (line \d+)", str(error))
                raise _broken(title, "TOML", f"at {line[1]}" if line else "at its end") from None
    elif _is_yaml(text, suffix):
        raise BadInput(
            f"Cannot read {title}: it is YAML, and Muster reads configs in JSON or TOML. "
            'Write its servers as {"mcpServers": {"NAME": {"url": "URL"}}}, or give one URL on each line.'
        )
    return None


def _is_from_registry(text: str) -> bool:
    """Return whether the JSON is a registry's reply or a `server.json`, which another reader takes."""
    if _REPLY.match(text):
        return True
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        if "mcpServers" in members:
            return False
        if "servers" in members:
            return bytes(memoryview(members["servers"])[:1]) != b"{"
        return "name" in members and bool({"remotes", "packages"} & {*members})
    return False


def _is_yaml(text: str, suffix: str) -> bool:
    """Return whether the text is settings in YAML, and neither a Markdown page nor a list of URLs."""
    if not _YAML.match(text) or "```" in text:
        return False
    return bool(_YAML_SERVERS.search(text)) or (suffix in (".yaml", ".yml") and "- http" not in text)


def _within_limit(text: str, title: str) -> str:
    if len(text) > MAX_CONFIG_LENGTH:
        raise BadInput(
            f"Cannot read {title}: it is larger than {MAX_CONFIG_LENGTH >> 20} MiB, the limit for a client's "
            "config. Copy its servers into a file of their own, and give that file."
        )
    return text


def _json(text: str, title: str) -> dict[str, Any]:
    # Plain JSON is tried first, since pyjson5 refuses the half emoji that a client's saved history can hold.
    with suppress(ValueError, RecursionError):
        return dict(json.loads(text))
    try:
        return dict(pyjson5.decode(text, maxdepth=_DEEPEST))
    except (pyjson5.Json5NestingTooDeep, RecursionError):
        raise BadInput(f"Cannot read {title}: its JSON is nested more than {_DEEPEST} levels deep.") from None
    except pyjson5.Json5EOF:
        last = 1 + text.rstrip().count("\n")
        raise _broken(title, "JSON", f"at line {last}, where it ends with a bracket or quote open") from None
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", str(error.message))
        line = near and 1 + text.count("\n", 0, int(near[1]))
        raise _broken(title, "JSON", f"near line {line}" if line else "somewhere") from None


def _broken(title: str, syntax: str, where: str) -> BadInput:
    return BadInput(f"Cannot read {title}: its {syntax} syntax is broken {where}.")
