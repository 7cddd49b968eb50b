"""Checks a server without credentials, signs in, and checks it again with the token."""

import msgspec

from muster.check.examining import examine, probe_as_stranger
from muster.check.login.flow import Flow
from muster.check.options import CheckOptions, LoginOptions, with_token
from muster.check.report import Report
from muster_core.catalog.sign_ins import Grant
from muster_core.records.check import FAILING
from muster_core.records.explanation import AuthLink
from muster_core.runtime.settings import Settings
from workers.explain.mask import Mask
from workers.probe import Prober, ProbeResult, is_local, parse_url


async def examine_signed_in(
    settings: Settings, url: str, options: CheckOptions, login: LoginOptions
) -> Report:
    """Return the report of a check with --login, including how each step of the login went."""
    stranger, grant, links = await sign_in(settings, url, login)
    if grant:
        options = with_token(options, grant.access_token)
    report = await examine(_with_loopback(settings, url), url, options, stranger)
    if grant:
        links.append(_access(report))
    mask = Mask(url, options.owner)
    report.extras.login = [AuthLink(link.name, link.holds, mask.text(link.text, 600)) for link in links]
    if broken := [link.name for link in links if link.holds is False]:
        report.add_objection(f'The login fails at the step "{broken[0]}". The Login section says why.')
    return report


async def sign_in(
    settings: Settings, url: str, login: LoginOptions
) -> tuple[ProbeResult, Grant | None, list[AuthLink]]:
    """Check the URL without credentials, and sign in if the server asks for a login.

    Return that check, the tokens if there are any, and how each step of the login went.
    """
    settings = _with_loopback(settings, url)
    stranger = await probe_as_stranger(settings, url)
    if not (stranger.check.outcome == "gated" and stranger.observation):
        why = f"no login was asked for: the server is {stranger.check.outcome}"
        return stranger, None, [AuthLink("discovery", None, why)]
    async with Prober(settings, region="local", interactive=True) as prober, prober.exchange(url) as exchange:
        flow = Flow(exchange, stranger.observation, login)
        return stranger, await flow.grant(), flow.links


def _with_loopback(settings: Settings, url: str) -> Settings:
    """Allow this machine's addresses for a server on it, whose authorization server is usually there too."""
    if not is_local(parse_url(url)):
        return settings
    networks = filter(None, (settings.allow_networks, "127.0.0.0/8,::1/128"))
    return msgspec.structs.replace(settings, allow_networks=",".join(networks))


def _access(report: Report) -> AuthLink:
    """Return the login's last step, which says whether the server accepted the token."""
    check, diagnosis = report.check, report.explanation.diagnosis
    if check.outcome == "up":
        return AuthLink("access", True, "the server accepts the token")
    if check.outcome == "gated" or (diagnosis and diagnosis.code == "credentials_refused"):
        why = "the server refuses the new token; check which audience, issuer and scope it expects"
        return AuthLink("access", False, why)
    return AuthLink("access", False if check.outcome in FAILING else None, f"with the token: {check.reason}")
