"""A fleet of real processes against the lab, with a switch for each thing that can fail."""

import json
import os
import signal
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from analytics.build.analyze import analyze
from muster.lab.listener import Lab
from muster.lab.publishing import declare_public
from muster.lab.resolver import MANY_ADDRESSES, one_of_many, resolver
from muster.local.clickhouse import embedded_store
from muster.local.redis import local_redis
from muster.local.roles import Role, stop_roles
from muster.terminal.adding import add_sources, read_sources
from muster_core.broker.client import Broker
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import migrate


def until(condition, seconds=90, every=0.1):
    """Wait for something that another process does, and return it. A costly question is asked seldom."""
    deadline = (asked_at := time.monotonic()) + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition.__code__} never came true"
        time.sleep(max(every, min(3 * (time.monotonic() - asked_at), 2)))
        asked_at = time.monotonic()
    return result


def start_of(line):
    """Return the Unix time of the round that a dispatcher's log line is about."""
    return datetime.fromisoformat(line["round"]).timestamp()


def processes_of(home):
    """Whatever still runs in a home or for it."""
    return [
        process
        for process in psutil.process_iter(["cwd", "environ", "status"])
        if process.info["status"] != psutil.STATUS_ZOMBIE
        and str(home) in f"{process.info['cwd']} {(process.info['environ'] or {}).get('MUSTER_HOME')}"
    ]


def left_behind(home):
    """The processes that outlive the last command in a home.

    A keeper reports that its server has stopped just before it exits itself, and only the command that
    started it can wait for that exit. So keepers are waited for here, and any other process counts at once.
    """
    left = []
    for process in processes_of(home):
        with suppress(psutil.NoSuchProcess):
            # A process that is exiting has no command line any more.
            if (command := process.cmdline()) and "muster.local.keeper" not in command:
                left.append(process)
    if not left:
        until(lambda: not processes_of(home))
    return left


@contextmanager
def bookings_of(rig, host):
    """The end of each turn that Redis grants on the host. Unlike starts, no busy machine moves these."""
    ends = []
    with rig.broker.redis.monitor() as monitor:
        yield ends
        rig.broker.redis.echo("done")
        while (words := monitor.next_command()["command"].split()) != ["ECHO", "done"]:
            if words[:2] == ["ZADD", "muster:hosts:free"] and words[-1] == host:
                ends.append(float(words[2]))


class Visit(NamedTuple):
    """The first request of a check or of a robots.txt read."""

    at: float
    host: str
    target: str


class Rig(ExitStack):
    def __init__(self, home, **settings):
        super().__init__()
        self.visits = []
        self.intercept = lambda request: None
        self.address_of = one_of_many
        self.cut_off = set()
        """Regions whose resolver denies every name."""
        self.resolvers = {}
        """For a region with a resolver of its own, the function that takes the place of `address_of`."""
        self.roles = []
        self._store_server = self.enter_context(ExitStack())
        self._redis_server = self.enter_context(ExitStack())
        self.settings = Settings(home=home, allow_networks="127.0.0.0/24", **settings)
        self.store = self.enter_context(Store(self.start_store()))
        self.broker = self.enter_context(Broker(self.start_redis()))
        self.settings = replace(self.settings, clickhouse_url=self.store.url, redis_url=self.broker.url)
        migrate(self.store)
        self.lab = self.enter_context(Lab(self._visited, addresses=MANY_ADDRESSES).listening())
        self.callback(stop_roles, self.roles, 0, bool)

    def start_store(self):
        return self._store_server.enter_context(embedded_store(self.settings.home)).write

    def stop_store(self):
        self._store_server.close()

    def start_redis(self):
        return self._redis_server.enter_context(local_redis(self.settings.home))

    def stop_redis(self):
        self._redis_server.close()

    def url(self, host, kind="modern", name="mcp"):
        return f"http://{host}:{self.lab.port}/{kind}/{name}"

    def add(self, urls):
        path = self.settings.home / "servers.txt"
        path.write_text("\n".join(urls))
        declare_public(self.store, urls)
        add_sources(self.store, read_sources(self.settings, [str(path)]))
        return urls

    def add_providers(self, count, kind="modern"):
        return self.add([self.url(f"provider-{number}.test", kind) for number in range(count)])

    def start(self, name, *arguments, **settings):
        self.roles.append(
            Role(f"{name}-{len(self.roles)}", [name, *arguments], replace(self.settings, **settings))
        )
        return self.roles[-1]

    def workers(self, *regions, **settings):
        started = []
        for region in regions:
            dns = resolver(partial(self._resolve, region))
            dns_servers = self.enter_context(dns)
            started.append(self.start("worker", "--region", region, dns_servers=dns_servers, **settings))
        until(lambda: all("Working for region" in role.log.read_text() for role in started))
        until(lambda: {*regions} <= {worker.region for worker in self.broker.workers(2)})
        return started

    def kill_children(self, worker):
        for child in psutil.Process(worker.process.pid).children():
            os.kill(child.pid, signal.SIGKILL)

    def during_the_first_check(self, act):
        """Have the lab call `act` before it answers any check. Return an event that is set afterwards."""
        done = threading.Event()

        def intercept(request):
            if request.method == "POST" and not done.is_set():
                act()
                done.set()

        self.intercept = intercept
        return done

    def logged(self, message):
        """The dispatchers' log lines with this message, in order of time."""
        lines = [
            json.loads(line)
            for role in self.roles
            if role.name.startswith("dispatcher")
            for line in role.log.read_text().splitlines(keepends=True)
            if line.endswith("}\n")
        ]
        return sorted((line for line in lines if line["message"] == message), key=lambda line: line["time"])

    def planned(self, count):
        """Wait until so many rounds have been planned, and return the last one's log line."""
        return until(lambda: self.logged("Planned a round.")[count - 1 :], 120)[0]

    def next_round(self, after=0):
        """Wait for the first round that starts more than `after` seconds from now, and return its log line.

        The next line in the log would not do, because its round may have been planned before this call.
        """
        moment = time.time() + after
        return until(
            lambda: [line for line in self.logged("Planned a round.") if start_of(line) > moment], 120
        )[0]

    def verdicts(self, planned):
        """Wait for a round to close, and return how many endpoints got each verdict."""
        query = (
            "SELECT count() FROM plans"
            " WHERE round = parseDateTimeBestEffort({at:String}) AND closes_at <= now64()"
        )
        until(lambda: self.store.value(query, at=planned["round"]), every=0.25)
        analyze(self.store)
        rows = self.store.stream(
            "SELECT toString(verdict), count() FROM verdicts"
            " WHERE round = parseDateTimeBestEffort({at:String}) GROUP BY verdict",
            at=planned["round"],
        )
        return dict(rows)

    def checks_of(self, target):
        return [visit for visit in self.visits if visit.target.startswith(target)]

    def _resolve(self, region, name):
        return None if region in self.cut_off else self.resolvers.get(region, self.address_of)(name)

    def _visited(self, request):
        opening = request.method == "POST" and json.loads(request.body).get("id") == 1
        if request.target == "/robots.txt" or (opening and b'"tools/list"' in request.body):
            self.visits.append(Visit(time.time(), request.host, request.target))
        return self.intercept(request)
