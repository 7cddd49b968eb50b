"""The measures of the proof, each pooled over the runs that it is given."""

from typing import NamedTuple

import numpy as np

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


def in_true_band(runs):
    return _share([run.measured.bands() == run.truth.bands() for run in runs])


def coverage(runs):
    return Share(
        *(sum(_verdicts(getattr(run, side)).sum() for run in runs) for side in ("measured", "truth"))
    )


def bias_in_points(runs):
    """Of the mean uptime of the endpoints that have one."""
    errors = []
    for run in runs:
        known = _verdicts(run.measured) > 0
        measured, truth = (side.passed[known] / _verdicts(side)[known] for side in (run.measured, run.truth))
        errors.append(measured - truth)
    return 100 * np.concatenate(errors).mean()


def shared_outages_counted(runs):
    """Their rounds in which no region was discounted that had no fault of its own."""
    return _share([~(run.discounted & (run.kind == "")).any(axis=1)[run.world.shared_outage] for run in runs])


def caught(runs, least=0.03, below=np.inf):
    return _share([run.discounted[(run.hit >= least) & (run.hit < below)] for run in runs])


def blackouts_caught(runs):
    return _share([run.discounted[np.isin(run.kind, BLACKOUTS) & (run.hit > 0)] for run in runs])


def clean_discounted(runs):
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
