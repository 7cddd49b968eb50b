"""Builds the whole explanation of one check from what the probe observed."""

from muster_core.records.explanation import AuthLink, Explanation
from muster_core.runtime.settings import Settings
from workers.explain.clients import show_clients
from workers.explain.curl import Curl
from workers.explain.diagnosis import Symptoms, diagnose
from workers.explain.inventory import show_apps, show_findings, take_inventory
from workers.explain.mask import Mask
from workers.explain.steps import show_steps
from workers.probe import Observation, OwnerHeaders, ProbeResult


def explain(
    result: ProbeResult, url: str, owner: OwnerHeaders, settings: Settings, verbose: bool = False
) -> Explanation:
    """Return a check's explanation for a person: the cause and fix, the requests made, and any warnings.

    Secrets in `url` and in the `owner` headers are masked, so `url` must be the real, unmasked URL. `result`
    must come from a `Prober` that was created with `explains` or `interactive`, since no other keeps the
    requests and replies.
    """
    mask, check, observation = Mask(url, owner), result.check, result.observation or Observation()
    diagnosis, step = diagnose(Symptoms(check, result.steps, observation.decisive, mask.has_secrets))
    repeatable = step is not None and step.request is not None and step in result.steps
    inventory = take_inventory(observation, mask)
    apps = show_apps(check, inventory, mask)
    return Explanation(
        diagnosis=diagnosis,
        repeat=Curl(url, owner, mask, settings).repeat(step, result.steps) if step and repeatable else None,
        exchange=show_steps(result.steps, step, mask, verbose, check.era),
        clients=show_clients(observation, mask),
        inventory=inventory,
        auth_chain=[
            AuthLink(link.name, link.holds, mask.text(link.text, 600)) for link in observation.auth_chain
        ],
        review=show_findings(check, observation, result.remarks, apps, mask),
        apps=apps,
    )
