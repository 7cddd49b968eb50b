"""Checks a server without credentials, signs in, and checks it again with the token."""

import msgspec

from muster.check.examining import examine, probe_as_stranger
from muster.check.login.flow import Flow
from muster.check.options import CheckOptions, LoginOptions, with_token
from muster.check.report import Report
from muster_core.records.check import FAILING
from muster_core.records.explanation import AuthLink
from muster_core.runtime.settings import Settings
from workers.explain.mask import Mask
from workers.probe import Prober, is_local, parse_url


async def examine_signed_in(
    settings: Settings, url: str, options: CheckOptions, login: LoginOptions
) -> Report:
    """Return the report of a check with --login, including how each step of the login went."""
    if is_local(parse_url(url)):
        # A server on this machine usually has its authorization server on another port of it.
        networks = filter(None, (settings.allow_networks, "127.0.0.0/8,::1/128"))
        settings = msgspec.structs.replace(settings, allow_networks=",".join(networks))
    stranger, token = await probe_as_stranger(settings, url), None
    if stranger.check.outcome == "gated" and stranger.observation:
        async with (
            Prober(settings, region="local", interactive=True) as prober,
            prober.exchange(url) as exchange,
        ):
            flow = Flow(exchange, stranger.observation, login)
            token, links = await flow.token(), flow.links
    else:
        links = [
            AuthLink("discovery", None, f"no login was asked for: the server is {stranger.check.outcome}")
        ]

    if token:
        options = with_token(options, token)
    report = await examine(settings, url, options, stranger)
    if token:
        links.append(_access(report))
    mask = Mask(url, options.owner)
    report.extras.login = [AuthLink(link.name, link.holds, mask.text(link.text, 600)) for link in links]
    if broken := [link.name for link in links if link.holds is False]:
        report.add_objection(f'The login fails at the step "{broken[0]}". The Login section says why.')
    return report


def _access(report: Report) -> AuthLink:
    """Return the login's last step, which says whether the server accepted the token."""
    check, diagnosis = report.check, report.explanation.diagnosis
    if check.outcome == "up":
        return AuthLink("access", True, "the server accepts the token")
    if check.outcome == "gated" or (diagnosis and diagnosis.code == "credentials_refused"):
        why = "the server refuses the new token; check which audience, issuer and scope it expects"
        return AuthLink("access", False, why)
    return AuthLink("access", False if check.outcome in FAILING else None, f"with the token: {check.reason}")
