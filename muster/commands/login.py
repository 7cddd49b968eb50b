"""Defines `muster login`, which signs in to a listed server in a browser, and lists and forgets sign-ins."""

import os
from datetime import UTC, datetime
from typing import Any

import click

from dispatcher.catalog.sources import sign_ins
from muster.check.login.keeping import find_endpoint, sign_in_and_keep
from muster.check.options import login_options
from muster.cli import with_settings
from muster.commands.check import with_login_flags
from muster.local.services import open_store
from muster.terminal.table import print_table
from muster_core.catalog.sign_ins import Grant, SignIn, login_command
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.text import printable


@click.command("login")
@click.argument("name", required=False)
@click.option("--list", "lists", is_flag=True, help="Show the sign-ins, and whether each still works.")
@click.option("--forget", is_flag=True, help="Delete the server's sign-in.")
@click.option("--no-browser", is_flag=True, help="Only print the address at which to sign in.")
@click.option(
    "--public", is_flag=True, help="Let the server be published. A sign-in otherwise makes it private."
)
@with_login_flags
@with_settings("clickhouse_url", "allow_networks", "ca_file")
def command(
    settings: Settings,
    name: str | None,
    lists: bool,
    forget: bool,
    no_browser: bool,
    public: bool,
    **flags: Any,
) -> None:
    """Sign in to a listed server in a browser, so that its checks see what your users get.

    NAME is the server's name in your list, or its URL. You sign in once, and the fleet keeps the sign-in
    fresh. On a machine without a browser, open the printed address elsewhere and paste the result.
    """
    if lists == bool(name) or (lists and forget):
        raise BadInput("Give a listed server's name or URL, or give --list to see the sign-ins.")
    options = login_options(**flags)._replace(lasting=True, opens_browser=not no_browser and _has_browser())
    with open_store(settings) as store:
        if not name:
            return _list(store)
        url = find_endpoint(store, name)
        shown = url if "://" in name else f"{printable(name)} ({url})"
        if forget:
            if url not in sign_ins.stored(store):
                raise BadInput(f"Muster has no sign-in to {shown}. `muster login --list` shows the sign-ins.")
            sign_ins.forget(store, [url])
            return click.echo(f"Forgot the sign-in to {shown}. The server is now checked without it.")
        grant = sign_in_and_keep(settings, store, url, options, public)
        private = store.value("SELECT count() FROM private_urls WHERE url = {url:String}", url=url)
    click.echo(f"Signed in to {shown}. Its checks use the sign-in from their next round on.")
    if private:
        click.echo("The server is private, so Muster publishes nothing that names it.")
    if not grant.refresh_token:
        click.echo(
            f"Warning: the server gave no refresh token, so the sign-in lasts only {_until(grant)}. Muster "
            "will tell you when it has ended. If the server has a scope for lasting access, "
            "name it in --scope.",
            err=True,
        )
    return None


def _has_browser() -> bool:
    """Return False in an SSH session without a display, where a text browser could take over the terminal."""
    return "SSH_CONNECTION" not in os.environ or bool({"BROWSER", "DISPLAY"} & os.environ.keys())


def _list(store: Store) -> None:
    names = sign_ins.listings(store)
    rows = [
        [", ".join(names[url]) or "-", url, _time(one.signed_in_at), _state(one, names[url])]
        for url, one in sign_ins.stored(store).items()
        if url in names
    ]
    if rows:
        print_table(["Server", "URL", "Signed in", "State"], rows)
    else:
        click.echo("There are no sign-ins. Make one with `muster login NAME`.")


def _state(one: SignIn, names: list[str]) -> str:
    if one.state == "ended":
        return f"ended {_time(one.since)}, because {one.problem}: run `{login_command(one.url, names)}`"
    if one.problem:
        return f"not refreshed since {_time(one.since)}, because {one.problem}"
    if not one.grant.refresh_token:
        return f"no refresh token, so it lasts {_until(one.grant)}"
    return f"active, with a token from {_time(one.grant.issued_at)}"


def _until(grant: Grant) -> str:
    return "until the server refuses its token" if grant.lifetime is None else f"until {_time(grant.ends_at)}"


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%F %H:%M} UTC"
