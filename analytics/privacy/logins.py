"""Withholds the server's reply to any check that used the operator's login. Only the reason is published.

A reply may quote data from behind the login, or a part of the key that no masking would recognise.
"""

from muster_core.catalog.masking import MASK
from muster_core.records import reasons
from muster_core.records.check import FIELDS, Check
from muster_core.records.explanation import (
    AppProblem,
    Diagnosis,
    Explanation,
    Inventory,
    ShownApp,
    ShownClient,
    ShownFinding,
    ShownStep,
)
from muster_core.records.fields import Export

REPLY_FIELDS = [
    field.name for field in FIELDS if field.server_text and field.export in (Export.TEXT, Export.NEVER, None)
]
"""The fields of a check that quote the reply."""

USED_LOGIN = (
    f"(t.logged_in OR match(t.url, '{MASK}-[0-9a-f]{{16}}') "
    "OR has(t.steps, 'tools/call') OR t.reason = 'health_call_failed')"
)
"""This SQL condition holds if the check `t` sent credentials of any kind, or called a health tool."""


def without_reply(check: Check, said: Explanation) -> Explanation:
    """Clear the check's fields that quote the server's reply, and return a publishable copy of `said`.

    `said` is the detailed explanation of the check. Its safe parts are copied one by one, so a new part stays
    private until it is added here.
    """
    for name in REPLY_FIELDS:
        setattr(check, name, None)
    reason = reasons.REASONS.get(check.reason)
    return Explanation(
        diagnosis=Diagnosis(check.reason, reason.meaning, reason.fix) if reason else None,
        repeat=None,
        exchange=[
            ShownStep(step.name, step.method, None, step.status, step.elapsed_ms, "", step.decisive)
            for step in said.exchange
        ],
        clients=[ShownClient(client.name, client.connects, None) for client in said.clients],
        inventory=Inventory(tool_list_bytes=said.inventory.tool_list_bytes, tools=said.inventory.tools),
        auth_chain=[],
        review=[ShownFinding(each.code, each.level, each.meaning, each.fix, []) for each in said.review],
        apps=[
            ShownApp(app.name, app.result, app.finding, [_without_places(each) for each in app.problems])
            for app in said.apps
        ],
    )


def _without_places(said: AppProblem) -> AppProblem:
    return AppProblem(said.problem, said.fix, said.exception, said.source, said.count, [])
