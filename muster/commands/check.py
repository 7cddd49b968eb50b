import atexit
import gc
import json
import re
import sys

import click
import msgspec
import uvloop

from muster.cli import with_settings
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.masking import basic_credentials
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


# Click would quote stray arguments in its error, and an unquoted --header leaves its secret among them.
@click.command("check", context_settings={"allow_extra_args": True})
@click.argument("url")
@click.option(
    "--header",
    "-H",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this to the URL's origin, to look behind a login. The value is never shown. Repeatable.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show each request and reply, and every list in full.")
@click.option(
    "--conformance", is_flag=True, help="Also send wrong requests on purpose. Only for a server that you own."
)
@click.option("--json", "as_json", is_flag=True, help="Print everything as one JSON object.")
@click.option("--strict", is_flag=True, help="Exit with 1 on any warning.")
@click.option("--expect-tools", metavar="HASH", help="Exit with 1 unless the tool list has this hash.")
@with_settings("check_timeout", "allow_networks", "ca_file")
def command(
    settings: Settings,
    url: str,
    headers: tuple[str, ...],
    verbose: bool,
    conformance: bool,
    as_json: bool,
    strict: bool,
    expect_tools: str | None,
) -> None:
    """Probe one endpoint, and say what is wrong and how to fix it.

    Exits with 0 if it is up or gated, 1 if it is degraded or down or fails a test that you asked for,
    2 on wrong usage, and 3 if nothing could be measured.
    """
    # httpx would load its own command line, and with it rich, which is slow to import.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Searching the imported modules for garbage, while they load and at exit, is slow and finds none.
    atexit.register(gc.freeze)
    gc.disable()
    from muster.check.examining import CheckOptions, examine
    from muster.check.text import describe
    from workers.probe import OwnerHeaders

    gc.enable()
    if click.get_current_context().args:
        raise BadInput("Give one URL, and put each --header in quotes: 'Name: value'.")
    try:
        url = normalise(url)
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None
    if expect_tools is not None:
        expect_tools = expect_tools.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{32}", expect_tools):
            raise BadInput(
                "--expect-tools takes the 32 hex digits that muster check prints as the tool hash."
            )
    owner = OwnerHeaders(headers)
    if owner.has("authorization") and basic_credentials(url):
        raise BadInput("Give either user info in the URL or an Authorization header, not both.")

    options = CheckOptions(owner, verbose, conformance, strict, expect_tools)
    check, explanation = uvloop.run(examine(settings, url, options))
    if as_json:
        # In ASCII, since JSON may otherwise hold characters that a terminal acts on.
        fields = msgspec.to_builtins(check) | msgspec.to_builtins(explanation)
        click.echo(msgspec.json.format(json.dumps(fields)))
    else:
        click.echo(describe(check, explanation, verbose))
    raise SystemExit(explanation.exit_code)
