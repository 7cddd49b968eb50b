"""Walks the pages of a list, and gives a tool list its one spelling and hash."""

import hashlib
from typing import Any

import msgspec

from muster_core.records.check import ToolList
from workers.probe.judging.faults import answered, ends_check
from workers.probe.judging.observation import Call, Observation
from workers.probe.reading.reply_hashes import KNOWN_LIST
from workers.probe.sending.exchange import Exchange
from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

EXTRA_SECONDS = 4
_PAGES_ON_RECORD = 3


async def list_tools(
    exchange: Exchange,
    call: Call,
    observation: Observation,
    first: Step | None = None,
    until: float | None = None,
) -> None:
    first = first or await call("tools/list", {}, until)
    observation.first_page = first.result if answered(first) else None
    await _walk(exchange, call, observation, "tools", first, limits.PAGES, until)


async def count_extras(exchange: Exchange, call: Call, observation: Observation) -> None:
    """Count prompts and resources. Whatever happens here leaves the outcome alone."""
    for kind in ("prompts", "resources"):
        if observation.declares(kind) and observation.problem is None and exchange.retry_after is None:
            until = exchange.clock.within(min(EXTRA_SECONDS, exchange.clock.remaining / 3))
            aside = Observation()
            await _walk(
                exchange, call, aside, kind, await call(f"{kind}/list", {}, until), limits.EXTRA_PAGES, until
            )
            observation.counts |= aside.counts
            observation.lists |= aside.lists


def definitions(lines: Buffer) -> list[bytes]:
    """A list's distinct items as JSON, in order of name."""
    return [line.partition(b"\t")[2] for line in sorted(set(lines.read().split(b"\n"))) if line]


def definition_of(lines: Buffer | None, name: object) -> dict[str, Any] | None:
    start = msgspec.json.encode(name) + b"\t"
    line = (
        next((line for line in lines.read().splitlines() if line.startswith(start)), None) if lines else None
    )
    return msgspec.json.decode(line[len(start) :], type=dict[str, Any]) if line else None


def tool_list(lines: Buffer, known_hash: str | None) -> tuple[str, ToolList | None]:
    """The hash, and the list unless that hash is known."""
    tools = b"[%s]" % b",".join(definitions(lines))
    digest = hashlib.sha256(tools).hexdigest()[:32]
    return digest, None if digest == known_hash else ToolList(digest, tools.decode())


async def _walk(
    exchange: Exchange,
    call: Call,
    observation: Observation,
    kind: str,
    step: Step,
    most: int,
    until: float | None,
) -> None:
    """A count is recorded only for a list that was read to its end."""
    keys: set[int] = set()
    cursors: set[int] = set()
    lines = Buffer()
    cursor: str | int | None = None
    for number in range(1, most + 1):
        page = step.result.page if step.result and answered(step) else None
        if page is None and (cursor != "" or ends_check(step)):
            if answered(step):
                observation.read(step)
            observation.fail_at(step)
            return
        # An empty cursor is real on some servers. On others it means the end, and is refused or ignored.
        if page is None or (page.keys and keys.issuperset(page.keys)):
            observation.findings.add("empty_cursor" if cursor == "" else "cursor_loop")
            if page is None and step.status:
                observation.read(Step(step.name, quirks=["empty_cursor_refused"]))
            break
        observation.read(step)
        if page.lines is KNOWN_LIST:
            observation.counts[kind], observation.lists[kind] = len(page.keys), KNOWN_LIST
            return
        observation.findings |= page.findings
        expected = len(keys) + len(page.keys)
        keys.update(page.keys)
        if len(keys) < expected:
            observation.findings.add("duplicate_tool_name")
        lines.write(page.lines.read())
        cursor, page.cursor, page.keys, page.lines = page.cursor, None, [], Buffer()
        if len(keys) > limits.ITEMS or lines.size > limits.BODY_BYTES:
            observation.fail(Failure("too_large", f"the list of {kind}"), step)
            return
        if cursor is None:
            break
        if hash(cursor) in cursors:
            observation.findings.add("empty_cursor" if cursor == "" else "cursor_loop")
            break
        cursors.add(hash(cursor))
        if number == most:
            observation.fail(Failure("too_many_pages"), step)
            return
        if number > _PAGES_ON_RECORD:
            step.forget_wire()
            await exchange.clock.let_others_run()
        if exchange.reply_hasher:
            exchange.reply_hasher.known = None  # what was the whole list may now be a part of it
        doubtful = exchange.clock.within(exchange.clock.remaining / 2) if cursor == "" else None
        step = await call(f"{kind}/list", {"cursor": cursor}, until or doubtful)
    observation.counts[kind] = len(keys)
    observation.lists[kind] = lines
