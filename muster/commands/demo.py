"""Defines `muster demo`, which runs the real fleet against made-up servers on this machine."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from analytics.report.figures import gather
from analytics.report.layout import sections
from analytics.report.text import as_text
from muster.cli import with_settings
from muster.commands.data.report import print_report
from muster.lab import history, script
from muster.lab.demo_properties import registry_reply
from muster.lab.demo_servers import DemoServers
from muster.lab.publishing import declare_public
from muster.lab.resolver import resolver
from muster.local.fleet import Fleet, only_fleet
from muster.local.keeper import end_with_parent
from muster.local.services import open_broker, open_reader, open_store
from muster.local.shared_server import is_running
from muster.terminal.adding import add_sources, read_sources, say
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings, flag

_SIMULATED = "simulated"
_OUTSIDE_THE_HOME = {
    "serve": ("clickhouse_url", "clickhouse_read_url", "export_dir", "site_url"),
    "recheck": ("clickhouse_url", "redis_url"),
}


@click.command("demo")
@click.option("--stay", is_flag=True, help="Keep the fleet, the lab and the site running until Ctrl-C.")
@with_settings("home")
def command(given: Settings, stay: bool) -> None:
    """Try Muster against 200 made-up servers on this machine, for about a minute.

    The demo needs no network, and keeps its data in the folder `demo` inside Muster's home folder. It also
    makes up 35 days of history in a separate database, so that you can see status pages with a past.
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
        simulation = stack.enter_context(_simulating(settings.home / _SIMULATED))
        play = script.Script(broker.round_state)
        roots = settings.home / "lab-roots.pem"
        lab = stack.enter_context(DemoServers(play.intercept).listening(roots))
        workers = {
            region: replace(
                settings,
                ca_file=str(roots),
                dns_servers=stack.enter_context(resolver(partial(play.address_from, region), lab.has_ipv6)),
            )
            for region in script.REGIONS
        }
        catalog = settings.home / "lab.json"
        catalog.write_text(registry_reply(lab.urls(), {}, datetime.now(UTC)))
        sources = read_sources(settings, [str(catalog)])
        declare_public(store, [*sources[0].urls, lab.unlisted_url()])
        add_sources(store, sources)
        say(
            f"In rounds {' and '.join(map(str, script.OUTAGE_ROUNDS))} the provider {script.BIG_PROVIDER} "
            f"goes down, and so does the platform under {script.PLATFORM_PROVIDERS} other providers: "
            "that is downtime, and should count as two incidents.\n"
            f"In round {script.LOST_ROUND} DNS fails in region {script.LOST_REGION}: "
            "that is our fault, so its checks should be left out of the figures (discounted), "
            "and made again from the other regions.\n"
        )
        say(
            f"While the demo runs, you can check or submit a URL on its site, such as {lab.unlisted_url()}\n"
            + (
                f"Or ask from a terminal:\n  {_muster(given, settings.home, 'recheck', lab.unlisted_url())}\n"
                if stay
                else "With --stay the demo runs until you press Ctrl-C.\n"
            )
        )
        if Fleet(settings, store, broker, workers, None if stay else script.ROUNDS).run() or stay:
            _report_simulation(simulation, settings.home / _SIMULATED)
            click.secho("\nLIVE ROUNDS: measured just now, against the lab\n", bold=True)
            print_report(store, as_json=False)
            say(f"\nThe pages of the live rounds:\n  {_serve_command(given, settings.home)}")
            say(f"The pages of the simulated days:\n  {_serve_command(given, settings.home / _SIMULATED)}")
            say("For agents, each site also has an MCP server at /mcp and a registry API at /v0.1/servers.")


@contextmanager
def _simulating(home: Path) -> Iterator[subprocess.Popen[str]]:
    """Generate the made-up history in a background process while the live rounds run.

    The process has a lower priority than the live rounds. It does not have the lowest, at which a busy
    machine would never finish it.
    """
    with subprocess.Popen(
        ["nice", "-n", "10", sys.executable, "-P", "-m", history.__name__, home],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=end_with_parent,
    ) as simulation:
        try:
            yield simulation
        finally:
            simulation.terminate()


def _report_simulation(simulation: subprocess.Popen[str], home: Path) -> None:
    """Wait for the made-up history to be analysed, and print its main figures."""
    if simulation.poll() is None:
        say(f"Analysing the last of {history.DAYS} simulated days.")
    _, complaint = simulation.communicate()
    if simulation.returncode:
        raise MusterError("The simulation failed: " + complaint.strip().rpartition("\n")[2])
    with open_reader(Settings(home=home)) as store:
        summary, bands, *_ = sections(gather(store), every_dimension=False)
    click.secho(f"\nSIMULATED HISTORY: {history.DAYS} made-up days, in a store of their own\n", bold=True)
    click.echo(as_text([summary, bands]))


def _serve_command(given: Settings, home: Path) -> str:
    return _muster(given, home, "serve", "--any-port")


def _muster(given: Settings, home: Path, name: str, argument: str) -> str:
    """Return a `muster` command line that the user can paste to work on the demo's data.

    The line starts with this Python's path, since `make demo` puts no `muster` on the PATH. It also clears
    any of the user's settings that would point the command at a real fleet.
    """
    unset = [f"{flag(setting)}=" for setting in _OUTSIDE_THE_HOME[name] if getattr(given, setting)]
    return shlex.join([sys.executable, "-m", "muster", name, argument, "--home", str(home), *unset])


def _forget_last_demo(settings: Settings) -> None:
    """Delete the data of the previous demo, unless another command is still using it."""
    if is_running(settings.home / "store") or is_running(settings.home / _SIMULATED / "store"):
        raise MusterError(f"Another command is using the last demo's data in {settings.home}. Stop it first.")
    for folder in ("store", "spool", "logs", "export", _SIMULATED):
        shutil.rmtree(settings.home / folder, ignore_errors=True)
