"""Compares the CPU time of a routine check over TLS with blackbox_exporter's and the official Python SDK's.

A real worker, `muster exporter` and blackbox_exporter each probe nginx, with each certificate chain of
benchmarks/chains.py by itself, at a steady pace and at full speed. Checks that need the `initialize`
handshake go to the lab, which presents the web's chains in turn.

A figure is all the CPU time of a program and its children. The programs take short turns in a changing
order, so that a change in the machine's speed affects them equally.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from statistics import median

from msgspec.structs import replace

from benchmarks.catalog import tool_hash
from benchmarks.chains import CHAINS, WEB
from benchmarks.nginx import Nginx
from benchmarks.peers import PACE, SCRAPERS, Blackbox, Exporter, sdk_cost
from benchmarks.stage import Stage, arguments, cpu_seconds, family, require, spread_of
from muster.lab.servers import KINDS
from muster_core.records.jobs import Job
from workers.probe.net.chains import MOST_MISSES

Cost = Callable[[str, int, float], float]
"""A function of this type makes a number of checks of a URL at a pace, and returns their CPU seconds."""

_REGION = "bench"
_STEPS = {
    "modern": ["tools/list"],
    "session": ["initialize", "notifications/initialized", "tools/list", "delete"],
}
_WORKER, _EXPORTER, _PEER = "A worker", "`muster exporter`", "blackbox_exporter"
_COSTLY_SHARE = 5
"""Deep checks and the SDK's cost many times as much, so a fifth as many are made, and more slowly."""


class Worker:
    """Gives checks to a real worker, and remembers what they find about each URL as the dispatcher does."""

    def __init__(self, stage: Stage) -> None:
        self.made = 0
        self._stage = stage
        self._pid = stage.start_worker(_REGION, concurrency=1)
        self._tool_hash = tool_hash()
        self._jobs: dict[str, Job] = {}

    def cost(self, url: str, checks: int, pace: float, deep: bool = False) -> float:
        job = self._job(url)
        # Each job is paced as a host of its own, though all go to the one name that every contender resolves.
        numbers = range(self.made, self.made + checks)
        jobs = [replace(job, url=f"{url}-{n}", host=f"host-{n}", deep=deep) for n in numbers]
        self.made += checks
        before = cpu_seconds(family(self._pid))
        found = []
        # A worker that has stalled leaves checks out. They are sent again, as the dispatcher would do.
        while jobs:
            results = self._stage.run_batch(_REGION, jobs, pace)
            require(any(results), f"the worker made none of its checks of {url}")
            found += filter(None, results)
            jobs = [left for left, result in zip(jobs, results, strict=True) if not result]
        seen, *others = found
        spent = cpu_seconds(family(self._pid)) - before
        # Only a handshake by OpenSSL changes what is known of the chains.
        by_openssl = sum(bool(other.chains) for other in others)
        require(deep or by_openssl <= checks // 100, f"{by_openssl} routine checks did not use rustls")
        job.tool_seal, job.chains = seen.tool_seal or job.tool_seal, seen.chains or job.chains
        return spent

    def meet_chains(self, url: str, count: int) -> None:
        """Have OpenSSL accept each chain that the URL presents, as an endpoint's first checks would."""
        job = self._job(url)
        for _ in range(10 * count):
            if len(job.chains.fingerprints) < count:
                # With OpenSSL alone a check makes one connection, and so meets the server's next chain.
                job.chains = replace(job.chains, misses=MOST_MISSES)
                self.cost(url, 1, PACE)
        job.chains = replace(job.chains, misses=0)
        require(len(job.chains.fingerprints) == count, "the worker did not learn every chain")

    def verify(self) -> None:
        wrong = self._stage.store.stream(
            "SELECT deep, outcome, reason, findings, steps, count() FROM checks WHERE NOT ifNull("
            "outcome = 'up' AND tool_count = 9 AND tool_hash = {hash:String}"
            " AND certificate_expires_at > now() AND empty(findings) AND (deep OR steps ="
            " if(url LIKE '%/modern/%', {modern:Array(String)}, {session:Array(String)})), 0) GROUP BY ALL",
            hash=self._tool_hash,
            **_STEPS,
        )
        require(not (kinds := list(wrong)), f"some checks are wrong: {kinds}")
        stored = self._stage.store.value("SELECT count() FROM checks")
        require(stored == self.made, f"only {stored} of {self.made} checks are stored")

    def _job(self, url: str) -> Job:
        era = KINDS[url.split("/")[3]].era
        return self._jobs.setdefault(url, Job(url=url, era=era, tool_hash=self._tool_hash, tool_findings=()))


def url_of(stage: Stage, kind: str) -> str:
    return f"https://localhost:{stage.lab.port}/{kind}/mcp"


def print_markdown(header: Sequence[str], labels: int, rows: Iterable[Sequence[str]]) -> None:
    """Print a table for the manual. The first `labels` columns hold words, and the others hold figures."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * labels}{'--:|' * (len(header) - labels)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def ratios(theirs: Sequence[float], ours: Sequence[float]) -> list[float]:
    """Divide the costs run by run, since the two turns of one run found the machine in the same state."""
    return [their / our for their, our in zip(theirs, ours, strict=True)]


def compare_modern(nginx: Nginx, costs: Mapping[str, Cost], checks: int, steady: float, runs: int) -> None:
    """Measure and print the cost of a routine check of the newest protocol, for each chain and pace."""
    paces = {f"{steady:g} a second": steady, "Full speed": inf}
    cases: dict[tuple[str, str], defaultdict[str, list[float]]] = {
        (chain, pace): defaultdict(list) for pace in paces for chain in nginx.urls
    }
    order = list(costs)
    for _ in range(runs):
        for (chain, pace), found in cases.items():
            for name in order:
                with nginx.expecting(checks, by=name):
                    found[name].append(costs[name](nginx.urls[chain], checks, paces[pace]) / checks * 1000)
        order.append(order.pop(0))

    leads = {
        name: {case: ratios(found[_PEER], found[name]) for case, found in cases.items()}
        for name in (_WORKER, _EXPORTER)
    }
    print_markdown(
        ["Chain", "Pace", *costs, "The worker's lead", "The exporter's lead"],
        2,
        [
            [
                *case,
                *(f"{median(found[name]):.2f} ms" for name in costs),
                *(spread_of(lead[case], 1) for lead in leads.values()),
            ]
            for case, found in cases.items()
        ],
    )
    print()
    for name, lead in leads.items():
        medians = [*map(median, lead.values())]
        print(f"{name} makes {min(medians):.1f} to {max(medians):.1f} times as many checks as {_PEER}.")


def compare_handshake(stage: Stage, worker: Worker, checks: int, pace: float, runs: int) -> None:
    """Measure and print the cost of routine and deep checks of a server that needs `initialize`."""
    url, few, slow = url_of(stage, "session"), max(1, checks // _COSTLY_SHARE), pace / _COSTLY_SHARE
    contenders: dict[str, tuple[int, Callable[[int], float]]] = {
        "A worker's routine check": (checks, lambda count: worker.cost(url, count, pace)),
        "The official Python SDK": (few, lambda count: sdk_cost(stage, url, count)),
        "A worker's deep check": (few, lambda count: worker.cost(url, count, slow, deep=True)),
    }
    worker.meet_chains(url, len(WEB))
    worker.cost(url, 20, slow, deep=True)
    costs: defaultdict[str, list[float]] = defaultdict(list)
    connections = {}
    for _ in range(runs):
        for name, (count, cost) in contenders.items():
            stage.lab.handshakes.clear()
            costs[name].append(cost(count) / count * 1000)
            connections[name] = stage.lab.handshakes["full"] / count
            require(connections[name] >= 1, f"{name} used a connection for more than one check")
            require(not stage.lab.handshakes["resumed"], f"{name} resumed a TLS session")
    print_markdown(
        ["With the `initialize` handshake", "CPU time", "TLS connections"],
        1,
        [[name, f"{median(found):.2f} ms", f"{connections[name]:.0f}"] for name, found in costs.items()],
    )
    ours, theirs, _ = costs.values()
    print(f"\nA worker makes {spread_of(ratios(theirs, ours), 1)} times as many checks as the SDK.")


def main() -> None:
    given = arguments(__doc__, checks=500, pace=PACE, runs=3, chains=",".join(CHAINS))
    with Stage([*WEB]) as stage:
        nginx = Nginx(stage, given.chains.split(","))
        worker = Worker(stage)
        costs = {_WORKER: worker.cost, _EXPORTER: Exporter(stage).cost, _PEER: Blackbox(stage).cost}
        for url in nginx.urls.values():
            worker.meet_chains(url, 1)
            # The exporter's first check of a target is deep, and its second learns the reply's hash.
            for cost in costs.values():
                cost(url, 2 * SCRAPERS, inf)
        compare_modern(nginx, costs, given.checks, given.pace, given.runs)
        compare_handshake(stage, worker, given.checks, given.pace, given.runs)
        worker.verify()
    print(f"No session was resumed, and all {worker.made:,} of the worker's checks are stored and right.")


if __name__ == "__main__":
    main()
