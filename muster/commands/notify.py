"""Defines `muster notify`, which tries out the destinations of messages."""

from concurrent.futures import ThreadPoolExecutor

import click

from analytics.events.destinations import destinations
from muster.cli import with_settings
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.text import printable


@click.group("notify")
def command() -> None:
    """Try out the destinations of Muster's messages."""


@command.command("test")
@with_settings("notify", "webhook_url")
def send_trial(settings: Settings) -> None:
    """Send a trial message to every destination, and say whether each accepted it.

    The exit status is 1 if any destination did not. This needs no running fleet.
    """
    receivers = [destination.receiver for destination in destinations(settings)]
    if not receivers:
        raise BadInput(
            "There is no destination. Give one, as in `muster notify test --notify slack://TOKEN`."
        )
    with ThreadPoolExecutor(len(receivers)) as pool:
        failures = list(pool.map(lambda receiver: receiver.send_trial(), receivers))
    for receiver, failure in zip(receivers, failures, strict=True):
        said = (
            f"Not accepted by {receiver.name}: {failure.cause}."
            if failure
            else f"Accepted by {receiver.name}."
        )
        click.echo(printable(said))
    if any(failures):
        raise SystemExit(1)
