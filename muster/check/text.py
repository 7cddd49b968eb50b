"""Lays out the result of one check as text for a terminal.

Every line passes through `_escaped`, so that a server's text cannot send control codes to the terminal.
"""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import click

from muster_core.records import summaries
from muster_core.records.check import FAILING, PASSING, Check
from muster_core.records.explanation import (
    Explanation,
    Inventory,
    Message,
    Place,
    RuleResult,
    ShownClient,
    ShownFinding,
    ShownStep,
)
from muster_core.records.reasons import FINDINGS, OUTCOME_NAMES, OUTCOMES
from muster_core.text import printable
from workers.explain.diagnosis import operator_advice

_WIDTH = 110
_SHORT_LIST = 20
_SHORT_PLACES = 5
_SHORT_STEPS = 16
_COLOURS = {
    **dict.fromkeys(("ok", "pass", "connects"), "green"),
    **dict.fromkeys(("broken", "fail", "fails", "known problem"), "red"),
    "warning": "yellow",
}
_VERBS = {"up": "is ", "down": "is ", "unmeasured": "was "}
"""The verb for a report's first line, as in "URL is up". An outcome such as "needs a login" has its own."""


class _Marked(NamedTuple):
    """Holds a line of output whose middle part, `word`, is printed in bold and perhaps in colour."""

    before: str
    word: str
    after: str = ""
    colour: str | None = None


Lines = Iterator[str | _Marked]


def describe(check: Check, explanation: Explanation, verbose: bool, more: Iterable[list[str]] = ()) -> str:
    """Return the whole text about a check. `more` holds further sections, each as a list of lines."""
    under_apps = {app.finding for app in explanation.apps}
    sections = [
        _diagnosis(check, explanation),
        _steps(check, explanation.exchange, verbose),
        _repeat(explanation),
        _clients(explanation.clients),
        _server(check, explanation.inventory, verbose),
        *_lists(check, explanation.inventory, verbose),
        _apps(check, explanation, verbose),
        _auth(check, explanation),
        *(_finding(finding, verbose) for finding in explanation.review if finding.code not in under_apps),
        *_conformance(explanation.conformance or []),
        _wire("Conformance exchange", explanation.conformance_exchange or []),
        *map(iter, more),
        iter(explanation.objections),
    ]
    return "\n\n".join(filter(None, ("\n".join(map(_escaped, lines)) for lines in sections)))


def _escaped(line: str | _Marked) -> str:
    if isinstance(line, str):
        return printable(line).rstrip()
    word = click.style(printable(line.word), fg=line.colour or _COLOURS.get(line.word.strip()), bold=True)
    return printable(line.before) + word + printable(line.after).rstrip()


def _facts(facts: dict[str, str | None]) -> Lines:
    """Yield a labelled line for each fact that has a value."""
    for name, value in facts.items():
        yield from _wrapped(f"  {name:<14}", value or "")


def _wrapped(lead: str, text: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _diagnosis(check: Check, explanation: Explanation) -> Lines:
    """Yield the opening lines: the outcome in plain words, its cause and its fix."""
    colour = "green" if check.outcome in PASSING else "red" if check.outcome in FAILING else "yellow"
    verb, name = _VERBS.get(check.outcome, ""), OUTCOME_NAMES[check.outcome].lower()
    codes = ", ".join(code for code in (check.outcome, check.reason) if code not in ("", name))
    yield _Marked(f"{check.url} {verb}", name, codes and f" ({codes})", colour)
    yield from _wrapped("", OUTCOMES[check.outcome])
    if diagnosis := explanation.diagnosis:
        yield ""
        yield from _facts(summaries.cause(check, diagnosis) | {"Tip": operator_advice(diagnosis)})


def _steps(check: Check, steps: list[ShownStep], verbose: bool) -> Lines:
    """Yield a line for each request. Unless `verbose` is set, the middle of a long list is left out."""
    if verbose:
        yield from _wire("Steps", steps)
    elif steps:
        yield _Marked("", "Steps")
        left_out = range(_SHORT_STEPS - 4, len(steps) - 3) if len(steps) > _SHORT_STEPS else range(0)
        for index, step in enumerate(steps):
            if index not in left_out or step.decisive:
                yield _step(step)
            elif index == left_out.start:
                yield f"  … {len(left_out)} more"
    yield "  " + summaries.timings(check)


def _step(step: ShownStep) -> str:
    time = "" if step.elapsed_ms is None else f"{step.elapsed_ms} ms"
    status = step.status or ("---" if step.method else "")
    return f"{'>' if step.decisive else ' '} {step.name:<27}{status}{time:>10}  {step.note}"


def _wire(title: str, steps: list[ShownStep]) -> Lines:
    """Yield each step with the headers and bodies of its request and reply."""
    if steps:
        yield _Marked("", title)
    for step in steps:
        yield _step(step)
        if step.request:
            yield from _message(
                "    > ", f"{step.method} {step.url}" if step.method else "stdin", step.request
            )
        if step.reply:
            yield from _message("    < ", f"HTTP {step.status}" if step.method else "stdout", step.reply)


def _message(lead: str, first: str, message: Message) -> Lines:
    body = message.body.replace("\r\n", "\n").strip("\n")
    lines = [first, *(f"{name}: {value}" for name, value in message.headers.items())]
    for line in lines + (["", *body.split("\n")] if body else []):
        yield lead + line


def _repeat(explanation: Explanation) -> Lines:
    """Yield the lines of a curl command that repeats the request that best shows the server's problem."""
    if repeat := explanation.repeat:
        yield _Marked("", "To repeat the marked step")
        for name, meaning in repeat.variables.items():
            yield f"  First set {name} to {meaning}."
        yield from (f"  {line}" for line in repeat.command.split("\n"))


def _clients(clients: list[ShownClient]) -> Lines:
    if any(client.connects is not None for client in clients):
        yield _Marked("", "Official clients")
        for client in clients:
            word = summaries.CLIENT_WORDS[client.connects]
            yield _Marked(f"  {client.name:<14}", word, " " * (10 - len(word)) + (client.why or ""))


def _server(check: Check, inventory: Inventory, verbose: bool) -> Lines:
    facts = summaries.server(check, inventory, verbose)
    if any(facts.values()):
        yield _Marked("", "Server")
        yield from _facts(facts)


def _lists(check: Check, inventory: Inventory, verbose: bool) -> Iterator[Lines]:
    """Yield a section each for the server's tools, prompts and resources."""
    for kind in summaries.ITEM_KEYS:
        items = getattr(inventory, kind)
        if items is not None:
            size = _size(check, inventory) if kind == "tools" else ""
            yield _list(
                _Marked("", kind.title(), f": {getattr(check, kind[:-1] + '_count')}{size}"),
                items,
                summaries.ITEM_KEYS[kind],
                verbose,
            )
        elif kind in (check.capabilities or ()):
            yield iter(
                [
                    _Marked(
                        "", kind.title(), ": the server offers them, but their list could not be read in full"
                    )
                ]
            )


def _size(check: Check, inventory: Inventory) -> str:
    tokens = "" if check.tool_tokens is None else f", about {check.tool_tokens:,} tokens"
    interface = ", with MCP Apps" if check.mcp_apps else ""
    return f", {inventory.tool_list_bytes:,} bytes, hash {check.tool_hash}{tokens}{interface}"


def _list(title: _Marked, items: list[dict[str, Any]], key: str, verbose: bool) -> Lines:
    yield title
    shown = items if verbose else items[:_SHORT_LIST]
    names = [printable(str(item.get(key, ""))[:200]) for item in shown]
    width = min(max(map(len, names), default=0), 50)
    for name, item in zip(names, shown, strict=True):
        yield f"  {name:<{width}}  {summaries.about(item, key, _WIDTH - width - 4)}"
    if len(shown) < len(items):
        yield f"  … {len(items) - len(shown)} more, with --verbose"


def _apps(check: Check, explanation: Explanation, verbose: bool) -> Lines:
    """Yield each app's result. The findings about apps are shown here, and not again among the others."""
    if all(app.result == "unknown" for app in explanation.apps):
        if explanation.apps and check.outcome in PASSING:
            yield _Marked("", "Apps", ": not known, because the tools were not all read and reviewed")
        return
    yield _Marked("", "Apps", ": what each is known to refuse. Muster has not run them.")
    levels = {finding.code: finding.level for finding in explanation.review}
    for app in explanation.apps:
        finding = f" ({levels[app.finding]} {app.finding})" if app.finding in levels else ""
        yield _Marked(f"  {app.name:<14}", app.verdict, finding)
        for each in app.problems:
            yield from _wrapped("    ", f"{each.problem} {each.exception}")
            yield from _places("      ", each.places, each.count if each.places else 0, verbose)
            yield from _wrapped("      Fix: ", each.fix)
            yield f"      Source: {each.source}"


def _places(lead: str, places: list[Place], count: int, verbose: bool) -> Lines:
    shown = places if verbose else places[:_SHORT_PLACES]
    for place in shown:
        yield lead + ": ".join(filter(None, (place.where, place.detail)))
    if len(shown) < count:
        yield f"{lead}… {count - len(shown)} more{'' if verbose else ', with --verbose'}"


def _auth(check: Check, explanation: Explanation) -> Lines:
    if check.auth_kind or explanation.auth_chain:
        yield _Marked("", "Auth", f": {summaries.auth(check)}")
    for link in explanation.auth_chain:
        mark = summaries.LINK_WORDS[link.holds]
        first, *rest = link.text.split("; ") if not link.holds else [link.text]
        yield _Marked("  ", f"{mark:<8}", f"{link.name:<22}{first}")
        yield from (" " * 32 + line for line in rest)


def _finding(finding: ShownFinding, verbose: bool) -> Lines:
    yield _Marked("", finding.level, f" {finding.code}")
    yield from _wrapped("  ", finding.meaning)
    yield from _places("    ", finding.places, len(finding.places), verbose)
    yield from _wrapped("  Fix: ", finding.fix)
    if finding.code in FINDINGS:
        yield from _wrapped("  Tip: ", FINDINGS[finding.code].for_operator)


def _conformance(rulings: list[RuleResult]) -> Iterator[Lines]:
    for (era, revision), group in groupby(rulings, lambda ruling: (ruling.era, ruling.revision)):
        title = _Marked(
            "",
            "Conformance",
            f": MCP {revision}{' over HTTP+SSE' if era == 'sse' else ''}" if revision else "",
        )
        yield iter([title, *_rulings(list(group))])


def _rulings(rulings: list[RuleResult]) -> Lines:
    """Yield a line for each conformance rule. Rules that went untested for the same reason share a line."""
    untested: dict[tuple[str, str], list[str]] = {}
    for ruling in rulings:
        if ruling.result not in ("pass", "fail"):
            untested.setdefault((ruling.result, ruling.seen), []).append(ruling.rule)
            continue
        yield _Marked("  ", f"{ruling.result:<16}", f"{ruling.rule:<27}{ruling.seen}")
        if ruling.result == "fail":
            yield f"{'':<45}The server {ruling.level} answer with {ruling.expected}."
    for (result, why), names in untested.items():
        yield from _wrapped(f"  {result.replace('_', ' '):<16}", f"{why}: {', '.join(names)}")
