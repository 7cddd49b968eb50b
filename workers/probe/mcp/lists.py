"""Reads a server's lists of tools, prompts and resources page by page.

A tool list is also put into one standard form and hashed, so that an unchanged list is stored only once.
"""

from typing import Any

import msgspec

from muster_core.records.check import ToolList, hash_of_tools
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
    """Read every page of the server's tool list, and keep the tools and their count in `observation`.

    Pass the reply for the first page as `first` if that page has already been requested.
    """
    first = first or await call("tools/list", {}, until)
    observation.first_page = first.result if answered(first) else None
    await _walk(exchange, call, observation, "tools", first, limits.PAGES, until)
    count = observation.counts.get("tools")
    if count == 0 and observation.declares("tools"):
        observation.findings.add("no_tools")
    elif count and observation.description and not observation.declares("tools"):
        observation.findings.add("undeclared_tools")


async def look_for_undeclared_tools(exchange: Exchange, call: Call, observation: Observation) -> None:
    """Ask a server that declares no tools for its list, and add a warning if it has some after all.

    The tools are not recorded, because neither a client nor a routine check would see them.
    """
    if observation.declares("tools") or observation.problem or exchange.retry_after is not None:
        return
    step = await call("tools/list", {}, _time_for_an_extra(exchange))
    if answered(step) and step.result and step.result.page and step.result.page.keys:
        observation.findings.add("undeclared_tools")


def _time_for_an_extra(exchange: Exchange) -> float:
    """Return the time by which a request that the check could do without must be answered."""
    return exchange.clock.within(min(EXTRA_SECONDS, exchange.clock.remaining / 3))


async def count_extras(exchange: Exchange, call: Call, observation: Observation) -> None:
    """Count the server's prompts and resources. A failure here does not change the check's outcome."""
    for kind in ("prompts", "resources"):
        if observation.declares(kind) and observation.problem is None and exchange.retry_after is None:
            until = _time_for_an_extra(exchange)
            aside = Observation()
            await _walk(
                exchange, call, aside, kind, await call(f"{kind}/list", {}, until), limits.EXTRA_PAGES, until
            )
            observation.counts |= aside.counts
            observation.lists |= aside.lists


def definitions(lines: Buffer) -> list[bytes]:
    """Return the JSON of each distinct tool, prompt or resource in `lines`, sorted by name.

    Each line holds an item's name, a tab and the item's definition.
    """
    return [line.partition(b"\t")[2] for line in sorted(set(lines.read().split(b"\n"))) if line]


def definition_of(lines: Buffer | None, name: object) -> dict[str, Any] | None:
    """Return the definition of the item with this name, or None if the list has no such item."""
    start = msgspec.json.encode(name) + b"\t"
    line = (
        next((line for line in lines.read().splitlines() if line.startswith(start)), None) if lines else None
    )
    return msgspec.json.decode(line[len(start) :], type=dict[str, Any]) if line else None


def tool_list(lines: Buffer, known_hash: str | None) -> tuple[str, ToolList | None]:
    """Return the hash of a tool list, and the list to store. The list is None if its hash is `known_hash`."""
    tools = b"[%s]" % b",".join(definitions(lines))
    digest = hash_of_tools(tools)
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
    """Read a paginated list of tools, prompts or resources, starting from the page in `step`.

    At most `most` pages are read. `observation` gets the items and their count only if the list was read to
    its end.
    """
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
            # A page that equals the stored list is now only one part of a longer list.
            exchange.reply_hasher.known = None
        doubtful = exchange.clock.within(exchange.clock.remaining / 2) if cursor == "" else None
        step = await call(f"{kind}/list", {"cursor": cursor}, until or doubtful)
    observation.counts[kind] = len(keys)
    observation.lists[kind] = lines
