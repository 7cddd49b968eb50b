"""Lays out the report's sections on a stdio server's output, --login, --call, --exercise and --baseline.

The lines are not escaped here, because `text.describe` escapes them.
"""

import json
from collections.abc import Iterator
from typing import Any

from muster.check.call_results import objects
from muster.check.report import BaselineReport, CallReport, ProcessOutput, Report, Trial
from muster_core.records.summaries import LINK_WORDS
from muster_core.text import counted

_SHORT_STDERR = 15
_SHORT_RESULT = 40
_SHORT_LINE = 400
_SHORT_HARMLESS = 20


def sections(report: Report, verbose: bool) -> Iterator[list[str]]:
    extras = report.extras
    if extras.process and (verbose or report.explanation.exit_code):
        yield from _process(extras.process, report.check.outcome != "up", verbose)
    if extras.login:
        yield [
            "Login",
            *(f"  {LINK_WORDS[link.holds]:<8}{link.name:<22}{link.text}" for link in extras.login),
        ]
    if extras.call:
        yield ["Call", _trial(extras.call), *_result(extras.call, verbose)]
    if extras.exercise is not None:
        yield ["Exercise", *(_exercise(extras.exercise) or ["  The server lists nothing to try."])]
    if extras.baseline:
        yield changes_section("Changes since the baseline", extras.baseline, verbose)


def changes_section(title: str, baseline: BaselineReport, verbose: bool) -> list[str]:
    """Return a line for each change since the baseline. Only harmless changes are ever left out."""
    if not baseline.changes:
        return [title, f"  Not compared. {baseline.problem}" if baseline.problem else "  No tool changed."]
    serious = sum(change.level != "harmless" for change in baseline.changes)
    shown = baseline.changes if verbose else baseline.changes[: serious + _SHORT_HARMLESS]
    lines = [title, *(f"  {change.level:<10}{change.text}" for change in shown)]
    if rest := len(baseline.changes) - len(shown):
        lines.append(f"  … {counted(rest, 'more harmless change')}, with --verbose or --json")
    return lines


def _process(output: ProcessOutput, failed: bool, verbose: bool) -> Iterator[list[str]]:
    if output.stderr:
        lines = output.stderr if verbose else output.stderr[-_SHORT_STDERR:]
        yield ["The end of its stderr", *(f"  {line}" for line in lines)]
    if failed and output.stray_stdout:
        yield ["On its stdout", *(f"  {line}" for line in output.stray_stdout)]


def _trial(trial: Trial) -> str:
    time = "" if trial.elapsed_ms is None else f" ({trial.elapsed_ms} ms)"
    return f"  {trial.result:<12}{trial.method:<16}{trial.name}: {trial.seen}{time}"


def _exercise(trials: list[Trial]) -> list[str]:
    """Return a line of the report for each resource, prompt or tool that `--exercise` considered.

    Items that were not tried for the same reason share a line.
    """
    untried: dict[tuple[str, str, str], list[str]] = {}
    for trial in trials:
        if trial.elapsed_ms is None:
            untried.setdefault((trial.result, trial.method, trial.seen), []).append(trial.name)
    return [_trial(trial) for trial in trials if trial.elapsed_ms is not None] + [
        f"  {result:<12}{method:<16}{why}: {', '.join(names[:5])}"
        + f" and {len(names) - 5} more" * (len(names) > 5)
        for (result, method, why), names in untried.items()
    ]


def _result(call: CallReport, verbose: bool) -> list[str]:
    """Return the lines of what the tool returned, shortened unless `verbose` is set."""
    value = call.value if isinstance(call.value, dict) else {}
    texts = list(map(_block, objects(value.get("content"))))
    if "structuredContent" in value:
        texts.append(
            "structuredContent: " + json.dumps(value["structuredContent"], indent=2, ensure_ascii=False)
        )
    lines = [f"    {line}" for text in texts for line in text.splitlines()]
    short = [line[:_SHORT_LINE] for line in lines[:_SHORT_RESULT]]
    return lines if verbose or short == lines else [*short, "    … the rest, with --verbose or --json"]


def _block(block: dict[str, Any]) -> str:
    if isinstance(block.get("text"), str):
        return str(block["text"])
    return f"[{' '.join(str(block[key]) for key in ('type', 'mimeType', 'uri') if key in block)}]"
