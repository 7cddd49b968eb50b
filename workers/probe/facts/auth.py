"""Works out what kind of login a server asks for, from its refusal and its public OAuth metadata.

For an OAuth login, the probe reads the same documents as a client that wants to log in, and works out which
official clients would get as far as the sign-in page. No credentials are ever sent.
"""

import base64
import re
from contextlib import suppress

import httpx

from muster_core.records.login_links import ClientsLink
from workers.probe.clients.official import CLIENTS
from workers.probe.facts.oauth.attempts import Attempt
from workers.probe.facts.oauth.chain import Auth, Chain, note
from workers.probe.facts.oauth.pages import Pages
from workers.probe.judging.observation import Observation
from workers.probe.reading.json_text import decode
from workers.probe.sending.document import OtherHosts
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_RESOURCE_METADATA = re.compile(r'resource_metadata\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_BY_REASON = {"payment_required": "x402", "payment_unexplained": "payment", "forbidden": "forbidden"}
METADATA_SECONDS = 8
_REASON_LENGTH = 16 * 2**10


async def read_auth(
    exchange: Exchange, observation: Observation, deep: bool, others: OtherHosts | None
) -> Auth:
    """Return the kind of login that the server asks for. Only with `deep` is its OAuth metadata fetched."""
    if observation.outcome != "gated" or observation.problem is None or observation.decisive is None:
        is_open = observation.outcome == "up" and "throttled" not in observation.findings
        return Auth("none" if is_open or "tools" in observation.counts else None)
    refusal = observation.decisive
    challenge = refusal.headers.get("www-authenticate", "")
    named = _RESOURCE_METADATA.search(challenge)
    if deep:
        _note_refusal(observation, refusal, observation.problem.reason, challenge)
    if not named and observation.problem.reason in _BY_REASON:
        return Auth(_BY_REASON[observation.problem.reason])
    if challenge.lower().startswith("basic") and "bearer" not in challenge.lower():
        return Auth("basic")
    if not deep:
        # Without the metadata, OAuth and a plain token look alike.
        return Auth("oauth" if named else None)
    pages = Pages(exchange, observation, others, METADATA_SECONDS)
    chain = Chain(exchange.url, observation, refusal, pages)
    auth = await chain.follow((named[1] or named[2]) if named else None)
    # Without a 401, an authorization server on the same host may well belong to another of its products.
    claims_oauth = named or chain.described or (auth.auth_kind == "oauth" and refusal.status == 401)
    if claims_oauth and chain.for_people:
        auth.login_failing_clients = await _try_clients(exchange.url, observation, refusal, pages)
    return auth


async def _try_clients(url: httpx.URL, observation: Observation, refusal: Step, pages: Pages) -> list[str]:
    """Record how each official client's attempt to log in would end, and return the clients that fail."""
    endings: dict[tuple[bool | None, str], list[str]] = {}
    failing = []
    for client in sorted(CLIENTS):
        attempt = Attempt(client, url, refusal, pages)
        if not (stop := await attempt.stop()):
            ending: tuple[bool | None, str] = True, "can open the sign-in page"
        elif attempt.doubtful:
            ending = None, "not known, because some of the metadata could not be read from here"
        else:
            ending = False, f"cannot log in: {stop.why[:_REASON_LENGTH]}"
            observation.findings |= {"login_broken", stop.finding}
            failing.append(client)
        endings.setdefault(ending, []).append(client)
    for (holds, why), clients in endings.items():
        observation.auth_chain.append(
            ClientsLink("clients", holds, f"{', '.join(clients)}: {why}", clients, why)
        )
    return failing


def _note_refusal(observation: Observation, refusal: Step, reason: str, challenge: str) -> None:
    """Record the first stage of the login: the WWW-Authenticate header, or the terms of payment."""
    if reason == "payment_required":
        terms = _payment_terms(refusal)
        note(observation, "x402 terms", bool(terms) or None, terms or "announced, but they could not be read")
    elif reason == "payment_unexplained":
        note(
            observation, "x402 terms", False, "neither a PAYMENT-REQUIRED header nor x402Version in the body"
        )
    elif challenge:
        note(observation, "challenge", True, challenge)
    elif refusal.status == 401:
        note(observation, "challenge", False, "no WWW-Authenticate header", "challenge_missing")


def _payment_terms(refusal: Step) -> str | None:
    """Describe the price that an x402 refusal asks, or return None if the terms cannot be read.

    Version 2 of x402 has the terms in a header, in base64. Version 1 has them in the body.
    """
    header = refusal.headers.get("payment-required")
    with suppress(ValueError, Failure):
        terms = decode(base64.b64decode(header + "==") if header else refusal.excerpt, [])
        if isinstance(terms, dict) and isinstance(terms.get("accepts"), list):
            offers = [
                f"{offer.get('amount') or offer.get('maxAmountRequired')} units of {offer.get('asset')}"
                f" on {offer.get('network')}"
                for offer in terms["accepts"][:3]
                if isinstance(offer, dict)
            ]
            return f"version {terms.get('x402Version')}: {', or '.join(offers)}" if offers else None
    return None
