"""Decides when a check reads a server's OAuth metadata, and records what that shows about its login.

The metadata is read in the daily thorough ("deep") check, in every check of a watched OAuth server, and
whenever the kind of login differs from what the previous check saw. Such a check is marked as `reviewed`, so
that its results replace the earlier ones in the published statistics.
"""

from muster_core.records.check import LOOK_ALIKE_AUTH, Check
from muster_core.records.jobs import Job
from muster_core.records.login_links import ClientsLink
from workers.probe.facts.auth import read_auth
from workers.probe.judging.observation import Observation
from workers.probe.sending.document import OtherHosts
from workers.probe.sending.exchange import Exchange


async def review_login(
    check: Check, job: Job, exchange: Exchange, observation: Observation, others: OtherHosts | None
) -> None:
    """Record on the check what kind of login the server asks for, such as OAuth or a token.

    If a review is due, also fetch the OAuth metadata and record its problems.
    """
    if check.logged_in:
        # A check that sent credentials cannot see what a stranger is asked for.
        return
    before = set(observation.findings)
    auth = await read_auth(exchange, observation, False, others)
    due = job.deep or _differs(auth.auth_kind, job.auth_kind)
    reads = observation.outcome == "gated" and (due or job.watches_login)
    if reads:
        auth = await read_auth(exchange, observation, True, others)
    for column in auth.__struct_fields__:
        setattr(check, column, getattr(auth, column))
    if not reads:
        return
    found = sorted(observation.findings - before)
    if "oauth_unreachable" in found:
        # An outage may be over in minutes, so the next check is deep and reads the metadata again.
        observation.auth_postponed = True
        if not due:
            return  # A watched login is read so often that one failure, which may be a hiccup, is no news.
    unknown = any(isinstance(link, ClientsLink) and link.holds is None for link in observation.auth_chain)
    # A reading that was cut short must not take back what an earlier one found.
    if auth.auth_kind and (not unknown or {"login_broken", "oauth_address_refused"}.intersection(found)):
        check.reviewed, check.review_findings = True, found


def _differs(kind: str | None, last: str | None) -> bool:
    """Return whether the kind of login that a server asks for has clearly changed from the `last` kind.

    `kind` was found without reading the OAuth metadata, so it is None where OAuth and a plain token look
    alike. That does not count as a change from either of them.
    """
    return last is not None and kind != last and not (kind is None and last in LOOK_ALIKE_AUTH)
