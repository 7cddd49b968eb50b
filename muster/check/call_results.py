"""Judges a server's answer to a tool call, a resource read or a prompt request, without any I/O.

Each judgement is a result, such as "pass" or "fail", with a text that explains it. The text may quote the
server, so the caller must mask any secrets in it.
"""

import re
from contextlib import suppress
from typing import Any, Literal

import jsonschema_rs

from muster_core.records.reasons import REASONS
from workers.probe import Step, fault

Judgement = tuple[Literal["pass", "fail", "skipped", "unmeasured"], str]

_INTERNAL_ERROR = -32603
_STACK_TRACE = re.compile(r"Traceback \(most recent|\n\s+at \S.*:\d+|goroutine \d+ \[|\\n\s+at \S.*:\d+")
_CONTENT_FIELDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "image": {"data": str, "mimeType": str},
    "audio": {"data": str, "mimeType": str},
    "resource_link": {"uri": str, "name": str},
    "resource": {"resource": dict},
}


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the JSON objects in a list, or no objects if the value is not a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def of_call(step: Step, tool: dict[str, Any]) -> Judgement:
    """Judge the answer to --call. It passes if it is a valid result that fits the tool's output schema."""
    if unanswered := _unanswered(step):
        return unanswered
    value, schema = _value(step), tool.get("outputSchema")
    if value.get("isError") is True:
        return "fail", "the tool reports an error"
    blocks = value.get("content", [] if "structuredContent" in value else None)
    if not isinstance(blocks, list) or not all(map(_is_content, blocks)):
        return "fail", "content is not a list of valid content blocks"
    if not isinstance(schema, dict):
        return "pass", "the tool gave a result, and has no output schema to compare it with"
    if "structuredContent" not in value:
        return "fail", "the tool has an output schema, but its result has no structuredContent"
    if not (validator := _validator(schema)):
        return "fail", "the output schema is not valid, or needs a $ref to be fetched"
    if error := next(validator.iter_errors(value["structuredContent"]), None):
        place = "".join(f"/{part}" for part in error.instance_path)
        return "fail", f"structuredContent{place} breaks the output schema: {error.message}"
    return "pass", "the result fits the output schema"


def of_exercise(step: Step, params: dict[str, Any]) -> Judgement:
    """Judge the server's answer to one of the requests that `muster check --exercise` makes.

    Reading a resource or getting a prompt passes if the result is well formed. A tool is called with invalid
    arguments on purpose, and passes if the server refuses them cleanly.
    """
    if step.name == "tools/call":
        return _of_invalid_call(step)
    if step.name == "prompts/get" and params["arguments"] and step.error and (step.status or 0) < 500:
        return "skipped", f"it refuses made-up arguments: {step.error.message}"
    if unanswered := _unanswered(step):
        return unanswered
    key, is_valid = ("contents", _is_resource) if step.name == "resources/read" else ("messages", _is_message)
    parts = _value(step).get(key)
    if not isinstance(parts, list) or not all(map(is_valid, parts)):
        return "fail", f"{key} is missing, or one of them is not valid"
    return "pass", f"{key}: {len(parts)}"


def invalid_arguments(schema: Any) -> dict[str, Any] | None:
    """Return arguments that the tool's schema forbids, or None if none can be found.

    This prefers a value of the wrong type that a server cannot convert to the right one. Failing that, it
    returns empty arguments if the schema forbids those.
    """
    if not (isinstance(schema, dict) and (validator := _validator(schema))):
        return None
    properties = schema.get("properties")
    for name in properties if isinstance(properties, dict) else ():
        for wrong in ({"muster": "invalid"}, 0.5):
            if any(error.instance_path == [name] for error in validator.iter_errors({name: wrong})):
                return {name: wrong}
    return None if validator.is_valid({}) else {}


def _of_invalid_call(step: Step) -> Judgement:
    """Judge a call with invalid arguments. It passes if the server refuses it cleanly."""
    value = _value(step)
    said = (
        step.error.message
        if step.error
        else "\n".join(str(b.get("text")) for b in objects(value.get("content")))
    )
    if step.error and step.status in (200, 202, 400, 422):
        if step.error.code == _INTERNAL_ERROR:
            return "fail", f"invalid arguments cause an internal error: {said}"
    elif unanswered := _unanswered(step):
        return unanswered
    elif value.get("isError") is not True:
        return "fail", "the tool accepts arguments that its schema forbids"
    if _STACK_TRACE.search(said):
        return "fail", "its error holds a stack trace"
    return "pass", "invalid arguments get " + (f"error {step.error.code}" if step.error else "a tool error")


def _unanswered(step: Step) -> Judgement | None:
    """Return "fail" or "unmeasured" with an explanation if the request got no complete result.

    Return None if the request did get one. "unmeasured" means that the server cannot be blamed.
    """
    if not (step.succeeded and step.result):
        problem = fault(step)
        ours = REASONS[problem.reason].outcome == "unmeasured"
        return "unmeasured" if ours else "fail", problem.detail.removeprefix(
            f"{step.name}: "
        ) or problem.reason
    if _value(step).get("resultType") == "input_required":
        return "unmeasured", "the server asks for more input, which Muster cannot give"
    if step.modern and not step.result.typed:
        return "fail", "the result lacks resultType"
    return None


def _value(step: Step) -> dict[str, Any]:
    return step.result.value if step.result and isinstance(step.result.value, dict) else {}


def _validator(schema: dict[str, Any]) -> jsonschema_rs.Validator | None:
    """Return a validator for the schema, or None if the schema is invalid or needs a remote $ref."""
    with suppress(ValueError, jsonschema_rs.ReferencingError):
        return jsonschema_rs.validator_for(schema, offline=True)
    return None


def _is_content(block: Any) -> bool:
    fields = _CONTENT_FIELDS.get(str(block.get("type"))) if isinstance(block, dict) else None
    return fields is not None and all(isinstance(block.get(name), kind) for name, kind in fields.items())


def _is_resource(part: Any) -> bool:
    return (
        isinstance(part, dict)
        and isinstance(part.get("uri"), str)
        and isinstance(part.get("text", part.get("blob")), str)
    )


def _is_message(part: Any) -> bool:
    return (
        isinstance(part, dict)
        and part.get("role") in ("user", "assistant")
        and _is_content(part.get("content"))
    )
