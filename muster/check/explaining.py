"""Gathers all that there is to say about one check."""

import msgspec

from muster.check.clients import ShownClient, show_clients
from muster.check.conformance.running import RuleResult
from muster.check.curl import Curl, Repeat
from muster.check.diagnosis import Diagnosis, Symptoms, diagnose
from muster.check.inventory import Inventory, ShownFinding, show_findings, take_inventory
from muster.check.mask import Mask
from muster.check.steps import ShownStep, show_steps
from muster_core.runtime.settings import Settings
from workers.probe import AuthLink, Observation, OwnerHeaders, ProbeResult


class Explanation(msgspec.Struct, kw_only=True):
    """In --json, these fields stand beside those of the check."""

    diagnosis: Diagnosis | None
    repeat: Repeat | None
    exchange: list[ShownStep]
    clients: list[ShownClient]
    inventory: Inventory
    auth_chain: list[AuthLink]
    review: list[ShownFinding]
    conformance: list[RuleResult] | None = None
    conformance_exchange: list[ShownStep] | None = None
    objections: list[str] = []
    """Why the command fails, apart from the outcome."""
    exit_code: int = 0


def explain(
    result: ProbeResult, url: str, owner: OwnerHeaders, settings: Settings, verbose: bool = False
) -> Explanation:
    mask, check, observation = Mask(url, owner), result.check, result.observation or Observation()
    diagnosis, step = diagnose(Symptoms(check, result.steps, observation.decisive, mask.has_secrets))
    repeatable = step is not None and step.request is not None and step in result.steps
    return Explanation(
        diagnosis=diagnosis,
        repeat=Curl(url, owner, mask, settings).repeat(step, result.steps) if step and repeatable else None,
        exchange=show_steps(result.steps, step, mask, verbose, check.era),
        clients=show_clients(observation, mask),
        inventory=take_inventory(observation, mask),
        auth_chain=[
            AuthLink(link.name, link.holds, mask.text(link.text, 600)) for link in observation.auth_chain
        ],
        review=show_findings(check, observation, result.remarks, mask),
    )
