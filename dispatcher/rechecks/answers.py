"""Judges a region's answer to a recheck in the light of what only the dispatcher knows.

A worker sees one check. The dispatcher also knows how the region's scheduled checks have fared, and whether
the operator has a login for the server.
"""

from msgspec.structs import replace

from muster_core.method.tries import UNRESOLVED
from muster_core.rechecks.records import LOGIN_LEFT_OUT, Recheck, RegionCheck
from muster_core.records.check import FAILING
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql


def judged(answer: RegionCheck, recheck: Recheck, store: Store, settings: Settings) -> RegionCheck:
    """Return the answer with the outcome that agrees with how scheduled checks of the URL are judged."""
    if not (answer.check and answer.explanation):
        return answer
    if answer.outcome == "gated" and "login" in recheck.left_out:
        explanation = replace(answer.explanation, diagnosis=LOGIN_LEFT_OUT)
        return replace(answer, outcome="unmeasured", note=LOGIN_LEFT_OUT.cause, explanation=explanation)
    lacks_witness = answer.outcome == "unmeasured" and answer.check.outcome in FAILING
    # A control URL that has just failed is newer evidence than any scheduled check, and so is the resolver.
    if lacks_witness and not settings.control_url and answer.check.reason not in UNRESOLVED:
        since = int(recheck.asked_at.timestamp() - 2 * settings.round_seconds)
        if store.value(sql(__package__, "recent_replies"), region=answer.region, since=since):
            return replace(answer, outcome=answer.check.outcome, note="")
    return answer
