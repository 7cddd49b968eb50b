"""Lists what each app is known to refuse in a server's tools.

Muster has not run these apps. Every row rests on a public source, and carries the date on which a stored copy
of that source was read. To add a row, find its trait in `traits.py`, and then run `make docs`.
"""

from datetime import date
from typing import NamedTuple

from muster_core.method.apps.traits import Trait


class Refusal(NamedTuple):
    """Describes one thing that an app refuses."""

    trait: Trait
    problem: str
    fix: str
    source: str
    read_on: date
    exception: str = ""
    """Says which versions of the app repair the problem themselves, or are not affected by it."""


_READ = date(2027, 1, 4)
_GITHUB = "https://github.com/"
_CLAUDE_DOCS = "https://code.claude.com/docs/en/mcp"
_VSCODE_CODE = (
    _GITHUB + "microsoft/vscode/blob/1e35be9c32be402c495b477faeb12cd7a336b0b8"
    "/extensions/copilot/src/extension/tools/common/toolSchemaNormalizer.ts"
)
_CHATGPT_TRIALS = _GITHUB + "serbyte-development/json-schema-to-openai-typescript#verify-against-openai"
_LEFT_OUT = "Newer versions of Claude Code leave out only that tool."
_OLDER_FORMAT = "This was reported from apps that send Gemini's older schema format, `parameters`."

# Each of these has a trait, its problem and its fix, for the rows of several apps.
_NAME_CHARACTERS = (
    Trait.NAME_CHARACTERS,
    "A tool's name has a character such as a dot, a slash or a space.",
    "Use only letters, digits, underscores and hyphens.",
)
_NOT_DRAFT_2020 = (
    Trait.NOT_DRAFT_2020,
    "An input schema is not valid JSON Schema 2020-12.",
    "Correct the schema. Look for an unknown type, or for `required` or `exclusiveMinimum` set to true.",
)
_TUPLE = (
    Trait.TUPLE,
    "An array's `items` is a list of schemas, which JSON Schema 2020-12 does not allow.",
    "Give `items` one schema, and set the length with `minItems` and `maxItems`.",
)
_NO_ITEMS = ("An array has no `items`.", 'Say what the array holds, as in `"items": {"type": "string"}`.')
_ONE_TYPE = "Give one type. If the parameter is optional, leave it out of `required`."
_FEWER_TOOLS = "Merge similar tools, or split them over several endpoints."

REFUSALS = {
    "claude": (
        Refusal(
            Trait.TOP_COMBINATOR,
            "An input schema has `oneOf`, `anyOf` or `allOf` at its top level.",
            "List all parameters in one object, or move the choice into a parameter.",
            _GITHUB + "makenotion/notion-mcp-server/issues/341",
            _READ,
            "Newer versions of Claude Code flatten the schema themselves, but the Claude API refuses it.",
        ),
        Refusal(
            Trait.PARAMETER_NAME,
            "A parameter's name is not 1 to 64 ASCII letters, digits, underscores, dots and hyphens.",
            "Rename the parameter, as in `ids` for `ids[]`.",
            _CLAUDE_DOCS,
            _READ,
            _LEFT_OUT,
        ),
        Refusal(*_NOT_DRAFT_2020, _CLAUDE_DOCS, _READ, _LEFT_OUT),
        Refusal(*_TUPLE, _CLAUDE_DOCS, _READ),
        Refusal(
            Trait.NOT_AN_OBJECT,
            'An input schema lacks `"type": "object"`.',
            'Put `"type": "object"` at the top of the schema.',
            _GITHUB + "anthropics/claude-code/issues/88049",
            _READ,
        ),
        Refusal(
            *_NAME_CHARACTERS,
            _GITHUB + "anthropics/claude-code/issues/57813",
            _READ,
            "Claude Code replaces such characters itself, but claude.ai and Claude Desktop do not.",
        ),
        Refusal(
            Trait.NAME_OVER_64,
            "A tool's name has over 64 characters.",
            "Shorten the name.",
            _GITHUB + "anthropics/claude-code/issues/57813",
            _READ,
        ),
    ),
    "chatgpt": (
        Refusal(*_NOT_DRAFT_2020, _CHATGPT_TRIALS, _READ),
        Refusal(*_TUPLE, _GITHUB + "oomkapwn/enquire-mcp/issues/354", _READ),
        Refusal(
            Trait.UNICODE_CLASS,
            "A `pattern` has a Unicode class, such as `\\p{L}`.",
            "Spell out the ranges, or drop the pattern and check the value in the server.",
            _GITHUB + "nezumi0627/vyline/blob/a52edb7503905cd1de3a44d983605b731dcc4e4f"
            "/Vyline/integrations/vyline-chatgpt/README.md",
            _READ,
        ),
        Refusal(
            Trait.HUGE,
            "One tool's name, description and input schema take well over 5,000 tokens.",
            "Shorten the description and the schema, or split the tool.",
            _GITHUB + "directus/mcp/issues/14",
            _READ,
            "OpenAI does not document this limit, so it may have changed.",
        ),
    ),
    "vscode": (
        Refusal(Trait.INLINE_NO_ITEMS, *_NO_ITEMS, _GITHUB + "microsoft/vscode/issues/246119", _READ),
        Refusal(
            Trait.NOT_DRAFT_7,
            "An input schema is not valid JSON Schema draft 7.",
            _NOT_DRAFT_2020[2],
            _VSCODE_CODE,
            _READ,
        ),
        Refusal(
            Trait.OVER_128_TOOLS,
            "The server has over 128 tools, which is the most that one request may carry.",
            _FEWER_TOOLS,
            _GITHUB + "microsoft/vscode/issues/294055",
            _READ,
            "Newer versions can put the tools in groups, which the model must open first.",
        ),
    ),
    "cursor": (
        Refusal(
            Trait.NAME_OVER_58,
            "A tool's name has over 58 characters. With the server's name, it must stay under 60.",
            "Shorten the name, and leave room for the name that users give the server.",
            _GITHUB + "ComposioHQ/composio/issues/2788",
            _READ,
        ),
        Refusal(*_NAME_CHARACTERS, _GITHUB + "webstudio-is/webstudio/issues/5960", _READ),
        Refusal(
            Trait.PARAMETER_TYPE_LIST,
            "A parameter's `type` is a list, so calls that set the parameter are refused.",
            _ONE_TYPE,
            _GITHUB + "cursor/cursor/issues/3778",
            _READ,
            "The reports are from 2025, so newer versions may accept it.",
        ),
    ),
    "gemini": (
        Refusal(
            Trait.ENUM_NOT_TEXT,
            "An `enum` holds numbers or booleans.",
            "Use strings, or give `minimum` and `maximum` in place of the enum.",
            _GITHUB + "chrisdoc/hevy-mcp/issues/1161",
            _READ,
            _OLDER_FORMAT,
        ),
        Refusal(
            Trait.ENUM_EMPTY_TEXT,
            "An `enum` holds an empty string.",
            "Remove the empty string, and make the parameter optional.",
            _GITHUB + "sbroenne/mcp-server-excel/issues/607",
            _READ,
            _OLDER_FORMAT,
        ),
        Refusal(
            Trait.NO_ITEMS, *_NO_ITEMS, _GITHUB + "pixelsock/directus-mcp/issues/12", _READ, _OLDER_FORMAT
        ),
        Refusal(
            Trait.TYPE_LIST,
            'A `type` is a list, such as `["string", "null"]`.',
            _ONE_TYPE,
            _GITHUB + "zed-industries/zed/issues/44875",
            _READ,
            _OLDER_FORMAT,
        ),
        Refusal(
            Trait.UNDEFINED_REQUIRED,
            "An object's `required` names a property that the object does not define.",
            "Define the property, or remove it from `required`.",
            _GITHUB + "anomalyco/opencode/issues/3140",
            _READ,
            _OLDER_FORMAT,
        ),
        Refusal(
            Trait.STRAY_PROPERTIES,
            "A schema has `properties`, but its type is not `object`.",
            "Correct the type, or remove `properties`.",
            _GITHUB + "anomalyco/opencode/issues/11889",
            _READ,
            _OLDER_FORMAT,
        ),
        Refusal(
            Trait.CROWDED_REF,
            "A `$ref` stands beside a keyword other than `description` and `default`.",
            "Move the other keywords into the definition, or write the definition in place.",
            _GITHUB + "anomalyco/opencode/issues/12295",
            _READ,
            "Some apps repair the schema before they send it to Gemini.",
        ),
        Refusal(
            Trait.REF_LOOP,
            "A `$ref` leads back to its own schema through required properties.",
            "Make one property in the loop optional.",
            _GITHUB + "juspay/juspay-mcp/pull/132",
            _READ,
        ),
        Refusal(
            Trait.NAME_START,
            "A tool's name starts with a digit, a dot or a hyphen.",
            "Start the name with a letter or an underscore.",
            _GITHUB + "21st-dev/magic-mcp/issues/34",
            _READ,
            "An app that puts its own prefix before the name is not affected.",
        ),
        Refusal(
            Trait.OVER_512_TOOLS,
            "The server has over 512 tools.",
            _FEWER_TOOLS,
            _GITHUB + "google-gemini/gemini-cli/issues/19083",
            _READ,
        ),
    ),
}
"""The refusals of each app in `muster_core.records.findings.tools.APPS`."""
