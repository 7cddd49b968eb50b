"""Prepares three parts of a check's report: what the server offers, each app's result, and the findings."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from muster_core.method.apps.results import report_on
from muster_core.records.check import Check
from muster_core.records.explanation import Inventory, Place, ShownApp, ShownFinding
from muster_core.records.reasons import FINDINGS
from muster_core.records.summaries import ITEM_KEYS
from workers.explain.mask import Mask
from workers.probe import (
    INSTRUCTIONS,
    REVIEWED_INSTRUCTIONS,
    TOOL_NAME,
    Observation,
    ToolFinding,
    definitions,
    header_fault,
    review_instructions,
)


def take_inventory(observation: Observation, mask: Mask) -> Inventory:
    """Return the server's versions, instructions, tools, prompts and resources.

    Only the instructions are masked here, because the probe has already masked the lists.
    """
    inventory = Inventory()
    if description := observation.description:
        inventory.supported_versions = description.versions
        if description.instructions:
            inventory.instructions = mask.text(description.instructions, REVIEWED_INSTRUCTIONS // 2)
    for kind in ITEM_KEYS.keys() & observation.lists.keys():
        array = b"[%s]" % b",".join(definitions(observation.lists[kind]))
        setattr(inventory, kind, msgspec.json.decode(array))
        if kind == "tools":
            inventory.tool_list_bytes = len(array)
    return inventory


def show_apps(check: Check, inventory: Inventory, mask: Mask) -> list[ShownApp]:
    """Return whether each app is known to refuse the server's tools, with the tools and their fixes."""
    apps = report_on(inventory.tools, check.findings).apps
    for app in apps:
        for problem in app.problems:
            problem.places = [_masked(place, mask) for place in problem.places]
    return apps


def _masked(place: Place | ToolFinding, mask: Mask) -> Place:
    return Place(mask.text(place.where, 140), mask.text(place.detail, 240))


def show_findings(
    check: Check, observation: Observation, remarks: list[ToolFinding], apps: list[ShownApp], mask: Mask
) -> list[ShownFinding]:
    """Return the check's warnings and notes about the server, ready to be shown, with the warnings first.

    Each comes with its meaning, its fix, and the places where it applies, such as the names of tools.
    """
    places: dict[str, list[Place]] = {}
    stopped = [
        ToolFinding("some_clients_fail", name, why)
        for name, why in sorted(observation.clients.items())
        if why
    ]
    for remark in (*_masked_instructions(observation, remarks, mask), *_faulty_tools(observation), *stopped):
        places.setdefault(remark.code, []).append(_masked(remark, mask))
    for app in apps:
        places[app.finding] = [
            Place(place.where, f"{each.problem} {each.fix}") for each in app.problems for place in each.places
        ]
    shown = []
    for code in check.findings:
        finding = FINDINGS[code]
        shown.append(ShownFinding(code, finding.level, finding.meaning, finding.fix, places.get(code, [])))
    return sorted(shown, key=lambda finding: finding.level != "warning")


def _masked_instructions(
    observation: Observation, remarks: list[ToolFinding], mask: Mask
) -> list[ToolFinding]:
    """Return `remarks`, the problems found in a server's tools and instructions, with no secret quoted.

    A remark quotes a shortened and respelled passage, in which a secret might no longer be recognised. So the
    remarks about the instructions are replaced by those from a new review of the masked instructions.
    """
    text = observation.description.instructions if observation.description else None
    if not (text and mask.has_secrets):
        return remarks
    others = [remark for remark in remarks if remark.where != INSTRUCTIONS]
    return review_instructions(mask.text(text, REVIEWED_INSTRUCTIONS)) + others


def _faulty_tools(observation: Observation) -> Iterator[ToolFinding]:
    """Yield the tools that have a duplicate name, an invalid name, an invalid schema or an invalid header.

    The check itself records only that such a problem exists, so this goes through the list again to name the
    tools.
    """
    lines = observation.lists["tools"].read().splitlines() if "tools" in observation.lists else []
    tools = [[msgspec.json.decode(part) for part in line.split(b"\t")] for line in lines]
    for name, count in Counter(name for name, _ in tools).items():
        if count > 1:
            yield ToolFinding("duplicate_tool_name", name, f"{count} times")
        if not TOOL_NAME.fullmatch(name):
            yield ToolFinding("invalid_tool_name", name)
    for name, tool in tools:
        schema = tool.get("inputSchema")
        if not isinstance(schema, dict) or schema.get("type") != "object":
            yield ToolFinding("invalid_input_schema", name)
        if "invalid_header_annotation" in observation.findings and (fault := header_fault(schema)):
            yield ToolFinding("invalid_header_annotation", name, fault)
