"""Calculates how well the method did. Each function takes the scores of several runs and combines them."""

from typing import NamedTuple

import numpy as np

from benchmarks.simulation.faults import LIES
from benchmarks.simulation.world import EVERYWHERE

BLACKOUTS = ("blackout", "blackout of three days", "the very first round")


class Share(NamedTuple):
    count: int
    total: int

    def __str__(self):
        return f"{self.count:,} of {self.total:,}" + (
            f" ({self.count / self.total:.3%})" if self.total else ""
        )


def wrong_fails_per_million(runs):
    return 1e6 * sum(run.wrong_fails for run in runs) / max(1, coverage(runs).count)


def wrong_passes_per_million(runs):
    return 1e6 * sum(run.wrong_passes for run in runs) / max(1, coverage(runs).count)


def lies_caught(runs):
    """Return the share that were caught, of the rounds in which a region lied from beginning to end."""
    return _share([run.accused[run.lied & ~run.partly] for run in runs])


def partial_lies_caught(runs):
    """Return the share that were caught, of the rounds in which a region began or ceased to lie."""
    return _share([run.accused[run.lied & run.partly] for run in runs])


def honest_accused(runs):
    """Return the share of honest regions' rounds that the dispatcher discounted for false passes."""
    return _share([run.accused[~np.isin(run.kind, LIES)] for run in runs])


def regional_passes(runs):
    """Return the share that passed, of the working rounds of servers that only one region can reach."""
    return Share(
        *(
            sum(getattr(run, side).passed[run.world.only_from != EVERYWHERE].sum() for run in runs)
            for side in ("measured", "truth")
        )
    )


def in_true_band(runs):
    """Return the share of endpoints whose measured uptime falls in the same range as their true uptime."""
    return _share([run.measured.bands() == run.truth.bands() for run in runs])


def coverage(runs):
    """Return the share of planned checks that ended in a pass or a failure, instead of being unmeasured."""
    return Share(
        *(sum(_verdicts(getattr(run, side)).sum() for run in runs) for side in ("measured", "truth"))
    )


def bias_in_points(runs):
    """Return the mean error of the measured uptimes, in percentage points."""
    errors = []
    for run in runs:
        known = _verdicts(run.measured) > 0
        measured, truth = (side.passed[known] / _verdicts(side)[known] for side in (run.measured, run.truth))
        errors.append(measured - truth)
    return 100 * np.concatenate(errors).mean()


def shared_outages_counted(runs):
    """Return the share of rounds with a real widespread outage in which no healthy region was distrusted."""
    return _share([~(run.discounted & (run.kind == "")).any(axis=1)[run.world.shared_outage] for run in runs])


def caught(runs, least=0.03, below=np.inf):
    """Return the share of faults that were detected, among those that hit from `least` to `below` of
    providers.
    """
    return _share([run.discounted[(run.hit >= least) & (run.hit < below)] for run in runs])


def blackouts_caught(runs):
    return _share([run.discounted[np.isin(run.kind, BLACKOUTS) & (run.hit > 0)] for run in runs])


def clean_discounted(runs):
    """Return the share of fault-free rounds of a region that analytics wrongly distrusted."""
    return _share([run.discounted[run.kind == ""] for run in runs])


def faulty_discounted(runs):
    return _share([run.discounted[run.kind != ""] for run in runs])


def checks_per_planned(runs):
    return sum(run.checks for run in runs) / coverage(runs).total


def _verdicts(side):
    return side.passed + side.failed


def _share(arrays):
    joined = np.concatenate(arrays)
    return Share(int(joined.sum()), len(joined))
