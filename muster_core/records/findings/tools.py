"""Lists the findings about a server's list of tools."""

from typing import Literal, NamedTuple

from muster_core.records.findings.finding import Finding


class App(NamedTuple):
    """Describes an app in which people use MCP servers, and the finding for a tool that it refuses."""

    name: str
    code: str
    level: Literal["warning", "note"]
    effect: str


_EVERY_REQUEST = "One such tool can make every request fail."

APPS = {
    "claude": App("Claude", "claude_refuses_tool", "warning", _EVERY_REQUEST),
    "chatgpt": App("ChatGPT", "chatgpt_refuses_tool", "warning", "It then refuses to add the server."),
    "vscode": App("VS Code", "vscode_refuses_tool", "warning", _EVERY_REQUEST),
    "cursor": App("Cursor", "cursor_refuses_tool", "note", "The other tools are not affected."),
    "gemini": App(
        "Gemini", "gemini_refuses_tool", "note", "Some apps that use Gemini then fail every request."
    ),
}
"""A refusal is only a note if it costs one tool alone, or if it depends on the app in front of the model."""

OF_MODERN_LISTS = {
    "missing_cache_hints": Finding(
        "warning",
        "The tool list lacks ttlMs or cacheScope, so clients that speak MCP 2026-07-28 or later reject it.",
        'Send both fields. If the list should not be cached, set ttlMs to 0 and cacheScope to "private".',
    ),
}

OF_LISTS = {
    "cursor_loop": Finding(
        "warning",
        "The pages of a list go round in a loop: a cursor led back to a page that was already read.",
        "Return the page that the cursor asks for, and leave nextCursor out of the last page.",
    ),
    "empty_cursor": Finding(
        "warning",
        "The last page of a list has an empty nextCursor, so clients may ask for a further page.",
        "Leave nextCursor out of the last page.",
    ),
    "duplicate_tool_name": Finding(
        "warning", "Two tools have the same name.", "Give each tool a name of its own."
    ),
    "invalid_tool_name": Finding(
        "warning",
        "A tool's name is missing, or is not 1 to 128 letters, digits, underscores, hyphens and dots.",
        "Rename the tool.",
    ),
    "invalid_input_schema": Finding(
        "warning",
        "A tool's inputSchema is missing, or does not describe an object.",
        'Give each tool a schema with "type": "object".',
    ),
    "invalid_header_annotation": Finding(
        "warning",
        "A tool has an invalid x-mcp-header, so clients that speak MCP 2026-07-28 or later leave that "
        "tool out.",
        "Use each header name once, on a string, integer or boolean parameter outside any array or choice.",
    ),
    "invalid_json_schema": Finding(
        "warning",
        "A tool's schema is not valid JSON Schema, or has a $ref that leads nowhere.",
        "Correct the keyword that a full check of the server names. A schema without $schema is read as "
        "JSON Schema 2020-12.",
    ),
    **{
        app.code: Finding(
            app.level,
            f"{app.name} is known to refuse a tool, or a list of tools, like this server's. {app.effect}",
            f"See the result for {app.name} in the section Apps, which names the tool and its fix.",
        )
        for app in APPS.values()
    },
    "unusual_tool_name": Finding(
        "note",
        "A tool's name is valid, but has a dot or over 64 characters, which some model APIs refuse.",
        "Use up to 64 letters, digits, underscores and hyphens.",
    ),
    "missing_description": Finding(
        "warning",
        "A tool has no description, so a model has only its name to go by.",
        "Say what the tool does, and when to use it.",
    ),
    "long_description": Finding(
        "note",
        "A tool's description is over 2,048 characters, all of which take up the model's context.",
        "Keep the essentials, and move the rest to a resource.",
    ),
    "undescribed_parameter": Finding(
        "note", "A tool has a parameter without a description.", "Describe each parameter in the schema."
    ),
    "many_tools": Finding(
        "note",
        "The server has over 100 tools. Some clients take only part of such a list.",
        "Merge similar tools, or split them over several endpoints.",
    ),
    "large_tool_list": Finding(
        "note",
        "The tool list is over 100,000 bytes, all of which take up the model's context.",
        "Shorten descriptions and schemas, or offer fewer tools.",
    ),
    "review_incomplete": Finding(
        "warning",
        "Some of the tools or instructions were not reviewed, because they were too large or took too "
        "long to read.",
        "Send a smaller list and shorter instructions.",
    ),
}
