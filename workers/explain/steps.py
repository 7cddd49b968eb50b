"""Prepares the requests of a check and their replies to be shown, with secrets masked."""

from muster_core.records.check import Era
from muster_core.records.explanation import Message, ShownStep
from workers.explain.mask import Mask
from workers.probe import Step, is_challenge, refused

OTHER_VERSION = "no fault: this tried another version of MCP"


def request_headers(step: Step) -> dict[str, str]:
    """Return the headers of the step's request exactly as they were sent, including any secrets."""
    raw = step.request.headers.raw if step.request else []
    return {name.decode(): value.decode("latin-1") for name, value in raw}


def show_steps(
    steps: list[Step], decisive: Step | None, mask: Mask, verbose: bool, era: Era = "unknown"
) -> list[ShownStep]:
    """Return each request of a check as it is to be shown, with its status, its time and a short note.

    `decisive` is the request to highlight, and `verbose` adds the headers and bodies.
    """
    shown, expected = [], _other_eras(steps, era)
    for step in steps:
        request = step.request
        entry = ShownStep(
            step.name,
            request.method if request else None,
            mask.url(request.url) if request else None,
            step.status,
            step.elapsed_ms,
            OTHER_VERSION if step in expected and step is not decisive else _note(step, mask),
            step is decisive,
        )
        if verbose and request:
            entry.request = _message(request_headers(step), request.content, mask)
            entry.reply = _message(step.headers, step.excerpt, mask) if step.status else None
        shown.append(entry)
    return shown


def _other_eras(steps: list[Step], era: Era) -> list[Step]:
    """Return the requests that were refused only because they tried a version of MCP that the server lacks.

    A check tries the opening request of several versions, so a healthy server refuses some of them.
    """
    names = [step.name for step in steps]
    opening = {"handshake": "initialize", "sse": "stream"}.get(era, "")
    if era == "modern":
        tried = [step for step in steps if step.name == "initialize"]
    else:
        tried = steps[: names.index(opening)] if opening in names else []
    return [step for step in tried if refused(step)]


def _message(headers: dict[str, str], body: bytes, mask: Mask) -> Message:
    return Message(
        {mask.text(name): mask.header(name, value) for name, value in headers.items()}, mask.body(body)
    )


def _note(step: Step, mask: Mask) -> str:
    """Return a few words on how the step ended, or "" if its status says enough."""
    if 300 <= (step.status or 0) < 400 and "location" in step.headers:
        return f"to {mask.url(mask.text(step.headers['location'], 200))}"
    if step.error:
        return f"error {step.error.code}: {mask.text(step.error.message, 200)}"
    if step.result and not step.failure and (objections := step.objections):
        return max(objections, key=lambda objection: len(objection.clients)).reason
    if step.failure and (step.status is None or step.succeeded):
        return step.failure.reason
    if step.status is None:
        return "given up, as another request was answered"
    return "a bot challenge" if is_challenge(step) else ""
