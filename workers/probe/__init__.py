"""The probe: `Prober.check` turns a job into a check. docs/probe.md says what it sends and why."""

from workers.probe.prober import Prober, Result

__all__ = ["Prober", "Result"]
