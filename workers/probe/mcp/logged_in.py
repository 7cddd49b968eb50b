"""Adds stricter rules for checks that send credentials, which Muster's operator has supplied.

A check without credentials passes if the server asks for a login. With credentials, that same refusal is a
failure. The operator may also name one tool, which is then called as a health check.
"""

from muster_core.catalog.access import Login
from muster_core.records.reasons import REASONS
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.lists import definition_of
from workers.probe.mcp.tool_calls import call_tool
from workers.probe.reading.messages import safe_text
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_SAID_LENGTH = 120


async def check_with_login(exchange: Exchange, observation: Observation, login: Login) -> None:
    """Apply the extra rules for a server for which the operator has given credentials or a health check.

    If `login` names a tool, that tool is called and must succeed. A demand for a login, which passes an
    ordinary check, is turned into a failure.
    """
    if login.tool and observation.outcome == "up":
        await _check_health(exchange, observation, login)
    problem = observation.problem
    if not problem or not (login.has_credentials or login.tool):
        return
    if observation.outcome == "gated" or (problem.reason == "unexplained_refusal" and login.has_credentials):
        reason = "credentials_refused" if login.has_credentials else "health_call_failed"
        observation.problem = Failure(reason, problem.detail)


async def _check_health(exchange: Exchange, observation: Observation, login: Login) -> None:
    if exchange.retry_after is not None:
        observation.problem = Failure("throttled", "the health check was not called")
    elif not definition_of(observation.lists.get("tools"), exchange.redactor.within(login.tool)):
        observation.problem = Failure("health_call_failed", "the server does not list that tool")
    else:
        step = await call_tool(exchange, observation, login.tool, login.arguments)
        if problem := _problem(step, exchange):
            observation.problem, observation.decisive = problem, step
        if step.result:
            step.result.value = None


def _problem(step: Step, exchange: Exchange) -> Failure | None:
    """Return why the health-check tool's call failed, or None if it succeeded."""
    if not (step.result and faults.answered(step)):
        fault = faults.fault(step)
        failed = REASONS[fault.reason].outcome in ("down", "degraded")
        return Failure("health_call_failed", fault.detail or fault.reason) if failed else fault
    result = step.result.value if isinstance(step.result.value, dict) else {}
    content = result["content"] if isinstance(result.get("content"), list) else None
    if result.get("isError"):
        texts = (part.get("text") for part in content or [] if isinstance(part, dict))
        said = safe_text(next(filter(None, texts), None), exchange.redactor, _SAID_LENGTH)
        return Failure("health_call_failed", f"tools/call: {said or 'the tool reported an error'}")
    if result.get("resultType", "complete") != "complete" or (
        content is None and "structuredContent" not in result
    ):
        return Failure("health_call_failed", "tools/call: the reply is no finished result")
    return None
