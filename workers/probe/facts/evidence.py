"""Records clues to who answered a check, such as the hosting platform and the Server header.

The clues are kept on the check's row because the replies themselves are not stored.
"""

from muster_core.catalog.endpoint import identity_provider_of
from muster_core.records.check import PASSING, Check
from workers.probe.facts.excerpt import excerpt_of
from workers.probe.facts.platform import platform_and_cdn
from workers.probe.facts.sdk import sdk_of
from workers.probe.judging.observation import Observation
from workers.probe.reading.messages import safe_text
from workers.probe.sending.exchange import Exchange

_NAME_LENGTH = 253
_WORDS_LENGTH = 80


def keep_evidence(check: Check, observation: Observation, exchange: Exchange, cnames: list[str]) -> None:
    """Put the platform, the SDK, the clients that work and the start of a failing reply on the check.

    This also masks and shortens the names that came from DNS, the certificate and the OAuth metadata.
    """
    redactor, decisive = exchange.redactor, observation.decisive
    # The first reply is the endpoint's own. A later one may come from its login host.
    replies = (step for step in exchange.steps if step.status and "location" not in step.headers)
    reply = decisive if decisive and decisive.status else next(replies, None)
    check.platform, check.cdn = platform_and_cdn([exchange.url.host, *cnames], exchange.steps, decisive)
    check.failing_clients = observation.failing_clients or []
    check.working_clients = observation.working_clients
    check.sdk = sdk_of(exchange.steps, observation)
    check.server_header = safe_text(reply and reply.headers.get("server"), redactor, _WORDS_LENGTH) or None
    check.certificate_issuer = safe_text(check.certificate_issuer, redactor, _WORDS_LENGTH)
    check.cname = safe_text(check.cname, redactor, _NAME_LENGTH)
    check.oauth_issuer_host = safe_text(check.oauth_issuer_host, redactor, _NAME_LENGTH)
    check.identity_provider = identity_provider_of(check.url, check.oauth_issuer_host)
    if decisive and check.outcome not in PASSING:
        check.reply_excerpt = excerpt_of(decisive, redactor)
