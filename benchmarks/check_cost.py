"""Compares the CPU time of a routine check over TLS with blackbox_exporter's and the official Python SDK's.

Muster's figure is all the CPU time of a real worker and its children. The three programs take turns, so that
a change in the machine's load affects them equally. Connections get the chains of benchmarks/chains.py in
turn.
"""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

from msgspec.structs import replace

from benchmarks.catalog import tool_hash
from benchmarks.chains import WEB
from benchmarks.peers import PACE, Blackbox, sdk_cost
from benchmarks.stage import Stage, arguments, cpu_seconds, family, require, spread_of
from muster.lab.servers import KINDS
from muster.terminal.table import print_table
from muster_core.records.jobs import NO_CHAINS, Job
from workers.probe.net.chains import MOST_MISSES

_REGION = "bench"
_STEPS = {
    "modern": ["tools/list"],
    "session": ["initialize", "notifications/initialized", "tools/list", "delete"],
}
_SDK_SHARE = 5
"""The SDK is given a fifth of the checks, which take it about as long."""


class Muster:
    def __init__(self, stage: Stage, pace: float) -> None:
        self.made = 0
        self._stage = stage
        self._pace = pace
        self._worker = stage.start_worker(_REGION, concurrency=1)
        self._tool_hash = tool_hash()
        self._chains = NO_CHAINS
        self._seals: dict[str, int | None] = {}

    def cost(self, kind: str, checks: int, deep: bool = False) -> float:
        url = url_of(self._stage, kind)
        # Each job is paced as a host of its own, though all go to the one name that every contender resolves.
        job = Job(url=url, era=KINDS[kind].era, deep=deep, tool_hash=self._tool_hash)
        job.tool_seal, job.chains = self._seals.get(kind), self._chains
        jobs = [
            replace(job, url=f"{url}-{n}", host=f"host-{n}") for n in range(self.made, self.made + checks)
        ]
        self.made += checks
        before = cpu_seconds(family(self._worker))
        seen, *others = self._stage.run_batch(_REGION, jobs, self._pace / 2 if deep else self._pace)
        # Only a handshake by OpenSSL changes what is known of the chains.
        by_openssl = sum(bool(other and other.chains) for other in others)
        require(deep or by_openssl <= checks // 100, f"{by_openssl} routine checks did not use rustls")
        if seen and seen.tool_seal:
            self._seals[kind] = seen.tool_seal  # as the dispatcher remembers it
        if seen and seen.chains:
            self._chains = seen.chains
        return cpu_seconds(family(self._worker)) - before

    def meet_chains(self, count: int) -> None:
        """Have OpenSSL accept each of the lab's chains, as an endpoint's first checks would."""
        for _ in range(10 * count):
            if len(self._chains.fingerprints) < count:
                # With OpenSSL alone a check makes one connection, and so meets the lab's next chain.
                self._chains = replace(self._chains, misses=MOST_MISSES)
                self.cost("modern", 1)
        self._chains = replace(self._chains, misses=0)
        require(len(self._chains.fingerprints) == count, "the worker did not learn every chain")

    def verify(self) -> None:
        right = self._stage.store.value(
            "SELECT count() FROM checks WHERE outcome = 'up' AND tool_count = 9"
            " AND tool_hash = {hash:String} AND certificate_expires_at > now() AND empty(findings)"
            " AND (deep OR steps ="
            " if(url LIKE '%/modern/%', {modern:Array(String)}, {session:Array(String)}))",
            hash=self._tool_hash,
            **_STEPS,
        )
        require(right == self.made, f"only {right} of {self.made} checks are stored and right")


def url_of(stage: Stage, kind: str) -> str:
    return f"https://localhost:{stage.lab.port}/{kind}/mcp"


def main() -> None:
    given = arguments(__doc__, checks=1000, pace=PACE, runs=3, chains=",".join(WEB))
    with Stage(given.chains.split(",")) as stage:
        muster, blackbox = Muster(stage, given.pace), Blackbox(stage)
        contenders: dict[str, tuple[int, Callable[[int], float]]] = {
            "Muster, modern": (given.checks, lambda count: muster.cost("modern", count)),
            "blackbox_exporter": (
                given.checks,
                lambda count: blackbox.cost(url_of(stage, "modern"), count, given.pace),
            ),
            "Muster, handshake": (given.checks, lambda count: muster.cost("session", count)),
            "Muster, handshake, deep": (given.checks // 2, lambda count: muster.cost("session", count, True)),
            "Python SDK": (
                max(1, given.checks // _SDK_SHARE),
                lambda count: sdk_cost(stage, url_of(stage, "session"), count),
            ),
        }
        muster.cost("session", 50, deep=True)
        muster.meet_chains(len(given.chains.split(",")))
        for kind in _STEPS:
            muster.cost(kind, 10)
        blackbox.cost(url_of(stage, "modern"), 50, given.pace)
        costs: defaultdict[str, list[float]] = defaultdict(list)
        connections = {}
        for _ in range(given.runs):
            for name, (count, cost) in contenders.items():
                stage.lab.handshakes.clear()
                costs[name].append(cost(count) / count * 1000)
                connections[name] = stage.lab.handshakes["full"] / count
                require(connections[name] >= 1, f"{name} used a connection for more than one check")
                require(not stage.lab.handshakes["resumed"], f"{name} resumed a TLS session")
        muster.verify()

    print_table(
        ["", "CPU ms a check: median (range)", "checks a CPU-second", "full TLS handshakes a check"],
        [
            [name, spread_of(runs), round(1000 / median(runs)), f"{connections[name]:.1f}"]
            for name, runs in costs.items()
        ],
    )
    for ours, theirs in (("Muster, modern", "blackbox_exporter"), ("Muster, handshake", "Python SDK")):
        print(f"{ours}, against {theirs}: {median(costs[theirs]) / median(costs[ours]):.2f}x")
    print(f"No session was resumed, and all {muster.made:,} of Muster's checks are stored and right.")


if __name__ == "__main__":
    main()
