import shutil
from contextlib import ExitStack
from functools import partial

import click
from msgspec.structs import replace

from muster.adding import add_sources, read_sources, say
from muster.cli import with_settings
from muster.commands.report import print_report
from muster.fleet import Fleet, only_fleet
from muster.lab import script
from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster.local.shared_server import is_running
from muster.services import open_broker, open_store
from muster_core.errors import MusterError
from muster_core.settings import Settings


@click.command("demo")
@with_settings("home")
def command(given: Settings) -> None:
    """Run the real fleet against a lab of 200 servers on this machine, for about a minute.

    It needs no network, and keeps its data apart, in the folder `demo` of the home.
    """
    settings = Settings(
        home=given.home / "demo",
        round_seconds=11,
        check_timeout=3,
        host_rate=20,
        allow_networks="127.0.0.1/32",
    )
    with only_fleet(settings.home), ExitStack() as stack:
        broker = stack.enter_context(open_broker(settings))
        _forget_last_demo(settings)
        store = stack.enter_context(open_store(settings))
        play = script.Script(lambda: state.start if (state := broker.round_state()) else None)
        lab = stack.enter_context(Lab(play.intercept, reply_seconds=0.02).listening())
        workers = {
            region: replace(
                settings, dns_servers=stack.enter_context(resolver(partial(play.address_from, region)))
            )
            for region in script.REGIONS
        }
        catalog = settings.home / "lab.csv"
        rows = (f"{server.name},{server.url(lab.port)}\n" for server in script.population())
        catalog.write_text("name,url\n" + "".join(rows))
        add_sources(store, read_sources(settings, [str(catalog)]))
        say(
            f"In rounds {' and '.join(map(str, script.OUTAGE_ROUNDS))} the provider {script.BIG_PROVIDER} "
            "goes down: that is downtime, and should count.\n"
            f"In round {script.LOST_ROUND} the resolver of region {script.LOST_REGION} loses the lab: "
            "that is our fault, and should be discounted.\n"
        )
        if Fleet(settings, store, broker, workers, script.ROUNDS).run():
            say("")
            print_report(store, as_json=False)
            say(f'\nLook further: muster --home "{settings.home}" sql "SELECT * FROM outages"')


def _forget_last_demo(settings: Settings) -> None:
    if is_running(settings.home / "store"):
        raise MusterError(f"Another command is using the last demo's data in {settings.home}. Stop it first.")
    for folder in ("store", "spool", "logs"):
        shutil.rmtree(settings.home / folder, ignore_errors=True)
