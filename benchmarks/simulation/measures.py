"""The measures of the proof, each pooled over the runs that it is given."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.simulation import faults
from benchmarks.simulation.scoring import score

LARGE_FAULT = 0.1
BLACKOUTS = ("blackout", "blackout of three days", "the very first round")


class Share(NamedTuple):
    count: int
    total: int

    def __str__(self):
        return f"{self.count:,} of {self.total:,}" + (
            f" ({self.count / self.total:.2%})" if self.total else ""
        )


def caught(runs, detector, least=LARGE_FAULT, below=np.inf):
    return _discounted(runs, detector, lambda run: (run.hit >= least) & (run.hit < below))


def blackouts_caught(runs, detector):
    return _discounted(runs, detector, lambda run: np.isin(run.kind, BLACKOUTS))


def false_discounts(runs, detector):
    return _discounted(runs, detector, lambda run: run.kind == "")


def faulty_discounted(runs, detector):
    return _discounted(runs, detector, lambda run: run.kind != "")


def in_true_band(runs, detector):
    return _share([run.in_true_band(detector) for run in runs])


def blamed_per_million(runs, detector):
    tallies = [run.tallies[detector] for run in runs]
    verdicts = sum((tally.passed + tally.failed).sum() for tally in tallies)
    return 1e6 * sum(tally.blamed for tally in tallies) / max(1, verdicts)


def caused_by_providers(shapes, runs):
    """By detector, the discounts of `sudden` runs that go away when the providers' outages do."""
    twins = [score(replace(shape, provider_outages=False), faults.sudden) for shape in shapes]

    def caused(detector, among):
        return sum(
            int((run.tallies[detector].discounted & ~twin.tallies[detector].discounted & among(run)).sum())
            for run, twin in zip(runs, twins, strict=True)
        )

    return {
        detector: (caused(detector, lambda run: run.kind == ""), caused(detector, lambda run: run.kind != ""))
        for detector in runs[0].tallies
    }


def _discounted(runs, detector, which):
    return _share([run.tallies[detector].discounted[which(run)] for run in runs])


def _share(arrays):
    joined = np.concatenate(arrays)
    return Share(int(joined.sum()), len(joined))
