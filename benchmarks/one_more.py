"""Measures the CPU time that one more check costs the whole fleet, beside one probe of blackbox_exporter.

A fleet with the default processes makes one round of a small catalog and one of a large catalog. The
difference in CPU time is the cost of the added checks, from planning to analysis. All servers speak the
newest protocol and use the chains of benchmarks/chains.py. blackbox_exporter probes the same servers after
each round.
"""

from statistics import mean

from benchmarks.chains import WEB
from benchmarks.check_cost import url_of
from benchmarks.peers import PACE, Blackbox
from benchmarks.rounds import run_fleet, soundness_of
from benchmarks.stage import Stage, arguments, require
from muster.terminal.table import print_table

_PROBES = 1000


def main() -> None:
    given = arguments(__doc__, small=1500, large=9000, round_seconds=60)
    runs, peer = [], []
    for endpoints in (given.small, given.large):
        with Stage([*WEB], round_seconds=given.round_seconds, host_rate=1800 / given.round_seconds) as stage:
            run = run_fleet(stage, endpoints, {"modern": 1}, rounds=1)
            found = soundness_of(stage, run.since)
            require(found.coverage >= 0.999 and not found.wrong, f"the round went wrong: {found}")
            runs.append((found.planned, run.spent | {"all roles": sum(run.spent.values())}))
            blackbox, url = Blackbox(stage), url_of(stage, "modern")
            blackbox.cost(url, 50, PACE)
            peer.append(blackbox.cost(url, _PROBES, PACE) / _PROBES * 1000)

    (few, less), (many, more) = runs
    added = {role: (more[role] - less[role]) / (many - few) * 1000 for role in more}
    rows = [*added.items(), ("blackbox_exporter", mean(peer))]
    print_table(["", "CPU ms for one more check"], [[name, f"{ms:.2f}"] for name, ms in rows])
    print(f"The fleet spends {added['all roles'] / mean(peer):.2f} times as much as blackbox_exporter.")


if __name__ == "__main__":
    main()
