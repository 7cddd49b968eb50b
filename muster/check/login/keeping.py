"""Signs in to a listed server for `muster login`, and stores the sign-in for the fleet."""

import asyncio

from msgspec.structs import replace

from analytics.maintenance.naming import Names
from dispatcher.catalog.endpoints import secret_urls
from dispatcher.catalog.sources import logins, sign_ins
from dispatcher.rechecks.submissions import live_sources
from muster.check.login.signing_in import sign_in
from muster.check.options import LoginOptions
from muster_core.catalog.access import Access, Login, Token
from muster_core.catalog.masking import basic_credentials
from muster_core.catalog.sign_ins import Grant
from muster_core.errors import BadInput, MusterError
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.text import printable, some
from workers.explain.mask import Mask
from workers.probe import OwnerHeaders, Prober


def find_endpoint(store: Store, name: str) -> str:
    """Return the masked URL of the one listed endpoint that has this name or URL."""
    urls = [url for url in Names(store).urls_of([name]) if live_sources(store, url)]
    if not urls:
        raise BadInput("That server is no longer listed. Add its list first, with `muster targets add FILE`.")
    if len(urls) > 1:
        raise BadInput(f"Several servers have that name. Give one of their URLs: {some(urls)}")
    return urls[0]


def sign_in_and_keep(
    settings: Settings, store: Store, url: str, options: LoginOptions, public: bool
) -> Grant:
    """Sign in to the endpoint with this masked URL, and store the sign-in in place of any earlier one."""
    real = secret_urls(store, url).get(url, url)
    listed = logins.live_access(store).get(url, Access()).login
    if listed.sends_authorization or basic_credentials(real):
        raise BadInput(
            "Your list already gives this server an Authorization header, an OAuth client or a password. "
            "To sign in instead, take that out of the list and add the list again."
        )
    grant = asyncio.run(_accepted_grant(settings, url, real, listed, options))
    access = logins.live_access(store, but_sign_ins=True).get(url)
    # Privacy is written first, so that the endpoint is already private when a check first uses the sign-in.
    logins.write_privacy(store, [(url, access), (url, logins.access_of_sign_in(public))])
    sign_ins.begin(store, url, grant, public)
    return grant


async def _accepted_grant(
    settings: Settings, url: str, real: str, listed: Login, options: LoginOptions
) -> Grant:
    """Sign in, and make sure that the server does not refuse the token."""
    stranger, grant, links = await sign_in(settings, real, options)
    if stranger.check.outcome != "gated":
        found = "lets Muster in without one" if stranger.check.outcome == "up" else "did not ask for one"
        raise MusterError(
            f"There was no sign-in, because the server {found}. `muster check {url}` says more."
        )
    if not grant:
        why = Mask(real, OwnerHeaders([])).text(links[-1].text, 600)
        raise MusterError(
            f'The sign-in failed at the step "{links[-1].name}": {printable(why)}. Nothing was changed. '
            f"`muster check {url}` shows how the server's login is set up."
        )
    token = Token(value=grant.access_token, client="", ends_at=grant.ends_at)
    job = Job(url=url, secret_url=real, login=replace(listed, signed_in=True, tool=""), token=token)
    async with Prober(settings, region="local", interactive=True) as prober:
        if (await prober.check(job)).check.reason == "token_refused":
            raise MusterError(
                "You signed in, but the server refuses the new token, so nothing was changed. "
                "Try another account, or name the scopes that the server needs with --scope."
            )
    return grant
