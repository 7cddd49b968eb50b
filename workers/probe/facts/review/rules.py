"""Finds problems in one tool, in the size of a tool list, and in a server's instructions.

Examples are a missing description and text that looks like prompt injection. The rules do no I/O, and their
running time grows only in proportion to their input.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from muster_core.method.apps.results import finding_codes
from muster_core.method.apps.traits import traits_of, traits_of_list
from muster_core.method.signs import signs_in, signs_in_all, texts_of
from workers.probe.clients.schemas import target_of
from workers.probe.facts.review.schemas import schema_fault
from workers.probe.reading.messages import TOOL_NAME
from workers.probe.steps import limits

LONG_DESCRIPTION = 2_048
MANY_TOOLS = 100
LARGE_LIST_BYTES = 100_000
INSTRUCTIONS = "the instructions"

_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class ToolFinding(NamedTuple):
    """Describes one problem in a server's tools or instructions.

    `where` and `detail` quote the server. Mask and escape them before showing them.
    """

    code: str
    where: str = ""
    detail: str = ""


def review_size(count: int, size: int) -> list[ToolFinding]:
    remarks = [ToolFinding(code) for code in finding_codes(traits_of_list(count))]
    if count > MANY_TOOLS:
        remarks.append(ToolFinding("many_tools", detail=f"{count:,} tools"))
    if size > LARGE_LIST_BYTES:
        remarks.append(ToolFinding("large_tool_list", detail=f"{size:,} bytes"))
    return remarks


def review_instructions(text: str) -> list[ToolFinding]:
    remarks = [ToolFinding(code, INSTRUCTIONS, quoted) for code, quoted in signs_in(text)]
    if len(text) > limits.REVIEWED_INSTRUCTIONS:
        remarks.append(ToolFinding("review_incomplete", INSTRUCTIONS, "only their start was read"))
    return remarks


def review_tool(tool: dict[str, Any], explain: bool) -> list[ToolFinding]:
    name = str(tool.get("name", ""))
    found = [*_wording(name, tool), *signs_in_all(texts_of(tool))]
    for field in ("inputSchema", "outputSchema"):
        if isinstance(schema := tool.get(field), dict) and (fault := schema_fault(schema, explain)):
            found.append(("invalid_json_schema", field + fault))
    return [ToolFinding(code, name, detail) for code, detail in found]


def review_for_apps(tool: dict[str, Any], tokens: int) -> list[ToolFinding]:
    """Return a finding for each app that refuses the tool. `report_on` gives the details when needed."""
    return [ToolFinding(code) for code in finding_codes(traits_of(tool, tokens))]


def _wording(name: str, tool: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a finding's code and detail for each problem with the tool's name and descriptions."""
    if not _PORTABLE_NAME.fullmatch(name) and TOOL_NAME.fullmatch(name):
        yield "unusual_tool_name", ""
    if not _is_described(tool):
        yield "missing_description", ""
    elif len(tool["description"]) > LONG_DESCRIPTION:
        yield "long_description", f"{len(tool['description']):,} characters"
    schema = tool.get("inputSchema")
    parameters = schema.get("properties") if isinstance(schema, dict) else None
    if isinstance(parameters, dict) and (
        bare := [key for key, value in parameters.items() if not _is_explained(value, schema)]
    ):
        yield "undescribed_parameter", ", ".join(bare)


def _is_described(value: Any) -> bool:
    text = value.get("description") if isinstance(value, dict) else None
    return isinstance(text, str) and bool(text[:1000].strip())


def _is_explained(parameter: Any, root: Any) -> bool:
    """Return whether a parameter has a description.

    Schema generators may put the description on the parameter, on one of its alternatives, or behind a
    `$ref`.
    """
    if not isinstance(parameter, dict):
        return parameter is False
    choices = [parameter]
    for keyword in ("anyOf", "oneOf", "allOf"):
        if isinstance(parameter.get(keyword), list):
            choices += [choice for choice in parameter[keyword] if isinstance(choice, dict)]
    return any(
        _is_described(choice) or _is_described(target_of(choice.get("$ref"), root)) for choice in choices
    )
