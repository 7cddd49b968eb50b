"""Makes the extra requests of `muster check --call` and `--exercise`, in the check's open MCP session.

`--call` calls one tool that the user names. `--exercise` tries the server's resources, prompts and read-only
tools.
"""

import difflib
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from muster.check import call_results
from muster.check.options import CheckOptions, ToolCall
from muster.check.report import CallReport, Extras, Report, Trial
from muster_core.catalog.masking import MASK
from muster_core.text import printable
from workers.explain.mask import Mask
from workers.probe import Exchange, Observation, call_tool, definition_of, definitions

MOST_OF_A_KIND = 50
_PROGRESS_LINES = 200
_KINDS = {"resources": "resources/read", "prompts": "prompts/get", "tools": "tools/call"}


class CallRunner:
    """Makes the requests of `--call` and `--exercise`, and keeps their results in `extras`.

    `--call` calls one tool that the user names, and `--exercise` tries what the server lists. The probe calls
    this object once it has found the server up. Each request gets the whole timeout.
    """

    def __init__(self, options: CheckOptions, mask: Mask) -> None:
        self.extras = Extras()
        self._options = options
        self.mask = mask

    async def __call__(self, exchange: Exchange, observation: Observation) -> None:
        if self._options.call:
            self.extras.call = await self._call(exchange, observation, self._options.call)
        if self._options.exercise:
            self.extras.exercise = await self._exercise(exchange, observation)

    def conclude(self, report: Report) -> None:
        """Give the report a failing exit code unless the requests of `--call` and `--exercise` went well.

        The code is not 0 if a request failed, could not be judged, or was asked for but never made.
        """
        call, exercise = self.extras.call, self.extras.exercise
        for flag, asked, trials in (
            ("--call", self._options.call, call and [call]),
            ("--exercise", self._options.exercise, exercise),
        ):
            if asked and trials is None:
                code = 3 if report.check.outcome in ("unmeasured", "up") else 1
                report.add_objection(
                    f"{flag} was not run, because the check did not get as far as the tool list.", code
                )
            elif failed := [trial.name for trial in trials or () if trial.result == "fail"]:
                report.add_objection(f"{flag} fails on {', '.join(failed)}.")
            elif any(trial.result == "unmeasured" for trial in trials or ()):
                report.add_objection(f"{flag} could not finish, so some of its results are unknown.", 3)

    async def _call(self, exchange: Exchange, observation: Observation, call: ToolCall) -> CallReport:
        report = CallReport("tools/call", call.name, "fail", "the server lists no such tool")
        if not (tool := definition_of(observation.lists.get("tools"), call.name)):
            names = [each["name"] for each in _items(observation, "tools")]
            report.seen += "".join(f"; try {name}" for name in difflib.get_close_matches(call.name, names, 1))
            return report

        def show(params: dict[str, Any]) -> None:
            if len(report.progress) < _PROGRESS_LINES:
                done = "/".join(
                    str(params[key]) for key in ("progress", "total") if params.get(key) is not None
                )
                report.progress.append(self.mask.text(f"{done} {params.get('message') or ''}".strip(), 200))
                click.echo(f"Progress: {printable(report.progress[-1])}", err=True)

        exchange.clock.renew()
        step = await call_tool(exchange, observation, call.name, call.arguments, show)
        report.result, seen = call_results.of_call(step, tool)
        report.seen, report.elapsed_ms = self.mask.text(seen), step.elapsed_ms
        report.value = step.result and exchange.redactor.within(step.result.value)
        return report

    async def _exercise(self, exchange: Exchange, observation: Observation) -> list[Trial]:
        """Try the resources, prompts and read-only tools, stopping after a 429 or a missing reply."""
        assert observation.call is not None
        trials = []
        stopped = "the server answered 429" if exchange.retry_after is not None else None
        for trial, params in _plan(observation, self.mask.has_secrets):
            trials.append(trial)
            if params is not None and stopped:
                trial.result, trial.seen = "unmeasured", stopped
            elif params is not None:
                exchange.clock.renew()
                step = await observation.call(trial.method, params, None)
                trial.result, seen = call_results.of_exercise(step, params)
                trial.seen, trial.elapsed_ms = self.mask.text(seen, 240), step.elapsed_ms
                if step.status in (None, 429):
                    stopped = f"not tried, because {trial.name} got no reply or a 429"
        return trials


def _plan(observation: Observation, masked: bool) -> Iterator[tuple[Trial, dict[str, Any] | None]]:
    """Yield an entry for each resource, prompt and tool that `muster check --exercise` could try.

    Each entry is a `Trial`, which will hold the result, and the parameters of the request to send. The
    parameters are None if the item is to be skipped.
    """
    for kind, method in _KINDS.items():
        if observation.declares(kind) and kind not in observation.lists:
            yield Trial(f"{kind}/list", kind, "unmeasured", "the list was not read to its end"), None
        left = MOST_OF_A_KIND
        for item in _items(observation, kind):
            name = item["uri" if kind == "resources" else "name"]
            params = "its name holds a secret" if masked and MASK in name else _request_for(kind, item)
            if isinstance(params, dict) and (left := left - 1) < 0:
                params = f"only the first {MOST_OF_A_KIND} {kind} are tried"
            if isinstance(params, str):
                yield Trial(method, name[:200], "skipped", params), None
            else:
                yield Trial(method, name[:200], "unmeasured", ""), params


def _request_for(kind: str, item: dict[str, Any]) -> dict[str, Any] | str:
    """Return the parameters of the request that tries one of the server's resources, prompts or tools.

    If the item must be skipped, such as a tool that is not marked read-only, return a text that says why.
    """
    if kind == "resources":
        return {"uri": item["uri"]}
    if kind == "prompts":
        needed = [each for each in call_results.objects(item.get("arguments")) if each.get("required")]
        return {"name": item["name"], "arguments": {str(each.get("name")): "1" for each in needed}}
    hints = item.get("annotations")
    if not isinstance(hints, dict) or hints.get("readOnlyHint") is not True:
        return "not marked read-only"
    arguments = call_results.invalid_arguments(item.get("inputSchema"))
    return (
        "its schema takes any arguments"
        if arguments is None
        else {"name": item["name"], "arguments": arguments}
    )


def _items(observation: Observation, kind: str) -> list[dict[str, Any]]:
    lines = observation.lists.get(kind)
    return [msgspec.json.decode(line) for line in definitions(lines)] if lines else []
