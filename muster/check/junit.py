"""Writes the result of `muster check` as JUnit XML, which CI systems show as a list of tests.

The file agrees with the exit code. It has a failure only if the code is 1, and an error if the code is 3. A
problem that does not fail the command, such as a warning without `--strict`, is a skipped test.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from muster.check.options import CheckOptions
from muster.check.report import Report, exit_code_of
from muster_core.errors import BadInput
from muster_core.records.reasons import OUTCOMES
from muster_core.text import printable

Result = Literal["pass", "failure", "error", "skipped"]

BY_EXIT_CODE: dict[int, Result] = {0: "pass", 1: "failure", 3: "error"}
_BY_MARK: dict[str, Result] = {"pass": "pass", "fail": "failure", "unmeasured": "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Case(NamedTuple):
    group: str
    name: str
    result: Result
    text: str


class Suite(NamedTuple):
    """Holds the tests about one server."""

    name: str
    cases: list[Case]
    seconds: float = 0


def suite_of(name: str, report: Report, options: CheckOptions) -> Suite:
    """Return everything that the report says as tests."""
    cases = [
        *_of_the_server(report, options),
        *_asked_for(report, options),
        *_of_the_baseline(report, options),
    ]
    verdict = BY_EXIT_CODE[report.explanation.exit_code]
    if verdict != "pass" and not any(case.result == verdict for case in cases):
        cases.append(Case("check", "options", verdict, "\n".join(report.explanation.objections)))
    return Suite(name, cases, (report.check.total_ms or 0) / 1000)


def _of_the_server(report: Report, options: CheckOptions) -> Iterator[Case]:
    check, explanation, _ = report
    diagnosis = explanation.diagnosis
    lines = [
        f"{': '.join(filter(None, (check.outcome, check.reason, check.detail)))}. {OUTCOMES[check.outcome]}",
        *((diagnosis.cause, f"Fix: {diagnosis.fix}") if diagnosis else ()),
    ]
    outcome = BY_EXIT_CODE[exit_code_of(check.outcome)]
    yield Case("check", "outcome", outcome, "\n".join(lines))
    for client in explanation.clients:
        if client.connects is None:
            yield Case("clients", client.name, "skipped", "The check did not learn whether it can connect.")
        elif client.connects:
            yield Case("clients", client.name, "pass", "")
        else:
            result: Result = "failure" if outcome == "failure" else "skipped"
            yield Case("clients", client.name, result, f"It cannot connect: {client.why}")
    for finding in explanation.review:
        places = (": ".join(filter(None, (place.where, place.detail))) for place in finding.places)
        text = "\n".join([f"{finding.level.capitalize()}: {finding.meaning}", *places, f"Fix: {finding.fix}"])
        yield Case("findings", finding.code, _by_level(finding.level, options), text)


def _by_level(level: str, options: CheckOptions) -> Result:
    if level in ("warning", "should"):
        return "failure" if options.strict else "skipped"
    return "failure" if level in ("breaking", "must") else "pass"


def _asked_for(report: Report, options: CheckOptions) -> Iterator[Case]:
    check, explanation, extras = report
    for rule in explanation.conformance or []:
        result, text = _BY_MARK.get(rule.result, "skipped"), rule.seen
        if rule.result == "fail":
            result = _by_level(rule.level or "should", options)
            text = f"The server {rule.level} answer with {rule.expected}. Seen: {rule.seen}"
        yield Case(f"conformance.{rule.era}", rule.rule, result, text)
    for link in extras.login or []:
        result = "skipped" if link.holds is None else "pass" if link.holds else "failure"
        yield Case("login", link.name, result, link.text)
    for group, trials in (
        ("call", [extras.call] if extras.call else []),
        ("exercise", extras.exercise or []),
    ):
        for trial in trials:
            yield Case(
                group, f"{trial.method} {trial.name}", _BY_MARK.get(trial.result, "skipped"), trial.seen
            )
    if options.expected_tools and check.outcome != "unmeasured":
        text = f"The hash is {check.tool_hash or 'unknown'}, and {options.expected_tools} is expected."
        yield Case(
            "check", "tool hash", "pass" if check.tool_hash == options.expected_tools else "failure", text
        )


def _of_the_baseline(report: Report, options: CheckOptions) -> Iterator[Case]:
    if not (baseline := report.extras.baseline):
        return
    if not baseline.changes:
        compared = baseline.changes is not None
        yield Case(
            "baseline", "tools", "pass" if compared else "skipped", baseline.problem or "No tool changed."
        )
    for change in baseline.changes or []:
        text = f"{change.level.capitalize()}: {change.text}"
        yield Case("baseline", change.text, _by_level(change.level, options), text)


def prepare(path: str, inputs: list[str | None]) -> None:
    """Empty the file before the check, so that a wrong path fails early and no older result is left in it."""
    read = {os.path.realpath(each) for each in inputs if each}
    if os.path.realpath(path) in read:
        raise BadInput("--junit would overwrite a file that this check reads. Give it another name.")
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from None
    _save(path, b"")


def write(path: str, suites: list[Suite]) -> None:
    root = _counted("testsuites", "muster check", [case for suite in suites for case in suite.cases])
    for suite in suites:
        element = _counted("testsuite", suite.name, suite.cases)
        element.set("time", f"{suite.seconds:.3f}")
        root.append(element)
        for case in suite.cases:
            # Some CI systems ignore suites, and tell tests apart only by their class and name.
            names = {"classname": printable(f"{suite.name}.{case.group}"), "name": printable(case.name)}
            test = ElementTree.SubElement(element, "testcase", names)
            # `printable` escapes every character that XML forbids.
            text = printable(case.text, spaces=True)
            if case.result != "pass":
                ElementTree.SubElement(test, case.result, message=text.partition("\n")[0]).text = text
            elif text:
                ElementTree.SubElement(test, "system-out").text = text
    ElementTree.indent(root)
    _save(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")


def _counted(tag: str, name: str, cases: list[Case]) -> ElementTree.Element:
    counts = {key: str(sum(case.result == result for case in cases)) for key, result in _COUNTS.items()}
    return ElementTree.Element(tag, {"name": printable(name), "tests": str(len(cases))} | counts)


def _save(path: str, content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: str, error: OSError) -> BadInput:
    return BadInput(f"--junit cannot write {printable(path)}: {error.strerror}.")
