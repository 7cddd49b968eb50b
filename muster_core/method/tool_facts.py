"""Estimates the tokens that a tool takes in a model's context, and tells whether the tool is an MCP App.

The estimate needs no tokenizer. It counts the characters of each kind, and gives each kind a weight. The
weights are a least-squares fit to the mean of six real tokenizers. docs/reference/apps.md gives the error.
"""

import string
from typing import NamedTuple

import msgspec

# In UTF-8, the first byte of a character tells roughly which script the character belongs to.
_KINDS = {
    b"a": (0.21, string.ascii_lowercase.encode()),
    b"A": (0.60, string.ascii_uppercase.encode()),
    b"0": (0.97, string.digits.encode()),
    b".": (0.15, string.punctuation.encode()),
    b"e": (1.79, bytes(range(0xC2, 0xCE))),  # Latin letters with accents, which also split their word
    b"g": (0.68, bytes([0xCE, 0xCF, *range(0xD5, 0xE0)])),  # Greek, Hebrew and Arabic
    b"r": (0.41, bytes(range(0xD0, 0xD5))),  # Cyrillic
    b"i": (0.76, b"\xe0"),  # Indic scripts and Thai
    b"v": (0.61, b"\xe1\xe2"),  # Vietnamese letters, and symbols
    b"j": (0.72, b"\xe3"),  # Japanese kana
    b"z": (0.98, bytes([*range(0xE4, 0xEA), 0xEE, 0xEF])),  # Chinese characters
    b"k": (0.93, bytes(range(0xEA, 0xEE))),  # Korean
    b"!": (2.00, bytes(range(0xF0, 0xF5))),  # Emoji, which were too rare to fit
}
_KIND_OF_BYTE = b"".join(
    next((kind for kind, (_, members) in _KINDS.items() if byte in members), b" ") for byte in range(256)
)
_WEIGHTS = {kind: weight for kind, (weight, _) in _KINDS.items()} | {b"a.": 0.38}
"""The tokens for each kind of character, and for punctuation that ends a word. Spaces cost nothing."""

_ABSENT = msgspec.Raw()


class _Tool(msgspec.Struct, omit_defaults=True, rename={"schema": "inputSchema", "meta": "_meta"}):
    description: msgspec.Raw = _ABSENT
    schema: msgspec.Raw = _ABSENT
    name: msgspec.Raw = _ABSENT
    meta: msgspec.Raw = _ABSENT


class ToolFacts(NamedTuple):
    tokens: int
    """An estimate of the tokens in the tool's name, description and input schema, which a model is sent."""
    is_app: bool
    """Whether the tool has a user interface, as the MCP Apps extension defines it."""


def facts_of(definition: bytes) -> ToolFacts:
    """Return the facts about a tool. `definition` is a JSON object, in UTF-8 and without indentation."""
    tool = msgspec.json.decode(definition, type=_Tool)
    meta, tool.meta = bytes(tool.meta), _ABSENT
    kinds = msgspec.json.encode(tool).translate(_KIND_OF_BYTE)
    tokens = sum(weight * kinds.count(kind) for kind, weight in _WEIGHTS.items())
    return ToolFacts(round(tokens), b"resourceUri" in meta and _names_interface(meta))


def _names_interface(meta: bytes) -> bool:
    match msgspec.json.decode(meta):
        # The second spelling is the extension's older one.
        case {"ui": {"resourceUri": str(uri)}} | {"ui/resourceUri": str(uri)}:
            return bool(uri)
    return False
