"""Sets up what the benchmarks share: test servers (the lab), a store, Redis and real Muster processes."""

import argparse
import platform
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import psutil
from msgspec.structs import replace

from benchmarks.chains import serving_in_turn
from benchmarks.cheap_lab import ADDRESSES, CheapLab, bare_resolver
from muster.lab.listener import Lab
from muster.lab.script import Server
from muster.local.clickhouse import embedded_store
from muster.local.keeper import end_with_parent
from muster.local.redis import local_redis
from muster.local.roles import Role, stop_roles
from muster_core.broker.client import Broker
from muster_core.records.jobs import Batch, CheckSummary, Job
from muster_core.runtime.files import allow_many_sockets
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from tests.rig import until

DOMAIN = "lab.test"
REPLY_SECONDS = 0.2
_HOSTS = ["localhost", f"*.{DOMAIN}"]


def arguments(description: str | None, **defaults: float | str) -> argparse.Namespace:
    """Parse one command-line option for each default, and print the options and the machine's details."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    given = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    options = ", ".join(f"{name} {value}" for name, value in vars(given).items())
    print(
        f"\n== {Path(sys.argv[0]).stem}: {options}\n"
        f"Python {platform.python_version()}, {' '.join(ssl.OPENSSL_VERSION.split()[:2])}, "
        f"{psutil.cpu_count()} cores of {processor[1] if processor else platform.machine()}, "
        f"load {psutil.getloadavg()[0]:.1f} before the start",
        flush=True,
    )
    return given


def require(holds: object, otherwise: str) -> None:
    """End the benchmark with an error unless `holds` is true, so that a faulty run reports no figure."""
    if not holds:
        sys.exit(f"The run is void: {otherwise}")


def spread_of(values: Sequence[float], digits: int = 2) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def family(pid: int) -> list[psutil.Process]:
    return [parent := psutil.Process(pid), *parent.children(recursive=True)]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """Return the user and system time of the processes, including that of their finished children."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def peak_megabytes(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def tls_lab(roots_file: Path, reply_seconds: float = REPLY_SECONDS, chains: Sequence[str] = ("p256",)) -> Lab:
    """Return test servers that, like real ones, send an intermediate certificate and session tickets."""
    return Lab(
        reply_seconds=reply_seconds, tls=serving_in_turn(chains, _HOSTS, roots_file), addresses=ADDRESSES
    )


class Stage(ExitStack):
    """Runs a temporary store, Redis and test servers, and starts Muster processes that use them.

    With `chains`, the servers present those certificate chains. Without, they are a `CheapLab`.
    """

    def __init__(self, chains: Sequence[str] = (), **settings: float) -> None:
        super().__init__()
        allow_many_sockets()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="muster-bench-")))
        self.store = self.enter_context(Store(self.enter_context(embedded_store(self.home)).write))
        self.broker = self.enter_context(Broker(self.enter_context(local_redis(self.home))))
        migrate(self.store)
        root = self.home / "root.pem"
        lab = tls_lab(root, chains=chains) if chains else CheapLab(_HOSTS, root, REPLY_SECONDS)
        self.lab = self.enter_context(lab.listening())
        self.settings = replace(
            Settings(home=self.home, allow_networks="127.0.0.0/24", ca_file=str(root), **settings),
            clickhouse_url=self.store.url,
            redis_url=self.broker.url,
            dns_servers=self.enter_context(bare_resolver(self.lab.loop)),
        )
        self._roles: list[Role] = []
        self.callback(stop_roles, self._roles, 0, bool)

    def url(self, server: Server) -> str:
        """Return a test server's URL, with its host rewritten to fit the lab's wildcard certificate."""
        return f"https://{server.host.replace('.', '-')}.{DOMAIN}:{self.lab.port}/{server.kind}/{server.name}"

    def start(self, name: str, *options: str, **settings: float) -> int:
        self._roles.append(
            Role(f"{name}-{len(self._roles)}", [name, *options], replace(self.settings, **settings))
        )
        return self._roles[-1].process.pid

    def start_worker(self, region: str, **settings: float) -> int:
        pid = self.start("worker", "--region", region, **settings)
        until(lambda: self.require_roles() or region in {worker.region for worker in self.broker.workers(5)})
        return pid

    def start_program(self, command: Sequence[str | Path], port: int, **environment: str) -> int:
        """Start a program that is not Muster's, wait until it listens on the port, and return its id."""
        process = subprocess.Popen(
            command, env=environment, stderr=subprocess.DEVNULL, preexec_fn=end_with_parent
        )
        self.enter_context(process)
        self.callback(process.kill)
        self.await_port(port)
        return process.pid

    def await_port(self, port: int) -> None:
        def listens() -> bool:
            self.require_roles()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listens)

    def log_of(self, pid: int) -> str:
        return next(role.log.read_text() for role in self._roles if role.process.pid == pid)

    def require_roles(self) -> None:
        for role in self._roles:
            if role.process.poll():
                require(False, f"the {role.name} has stopped.\n{role.log.read_text()}")

    def server(self, name: str) -> list[psutil.Process]:
        """Return the processes of the embedded server called `name`, which is "store" or "redis"."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.home / name):
                    found.append(process)
        require(found, f"the {name} is not running")
        return found

    def run_batch(self, region: str, jobs: Sequence[Job], pace: float) -> list[CheckSummary | None]:
        """Have a worker make these checks at `pace` checks a second, and return the results.

        With an infinite pace, all the checks are due at once.
        """
        now = int(time.time())
        timed = [replace(job, round=now, deadline=now + 3600, delay=at / pace) for at, job in enumerate(jobs)]
        timeout = self.settings.check_timeout
        # Addresses are paced as ever, but at a rate that holds nothing up.
        pacing = {"patience": 60, "host_gap": 1 / pace}
        self.broker.queues.send(
            Batch(id=uuid.uuid4().hex, region=region, timeout=timeout, jobs=timed, **pacing)
        )
        (report,) = until(self.broker.take_reports, len(jobs) / pace + 90)
        return report.results
