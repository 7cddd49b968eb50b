"""What the dispatcher and the workers say to each other. Times are Unix seconds."""

import msgspec

from muster_core.check import Era, Outcome

JOB_FORMAT = 1


class Job(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One check to make."""

    url: str
    """The public key: normalised and masked."""
    secret_url: str | None = None
    """The URL to probe, where it differs from the public one."""
    host: str = ""
    round: int = 0
    attempt: int = 1
    start_at: float = 0
    deadline: float = 0
    """A check that has not started by then is dropped."""
    host_gap: float = 0
    """The least time between two starts on this host."""
    era: Era = "unknown"
    """Where to start. A hint, never an observation."""
    deep: bool = False
    tool_hash: str | None = None
    """The tool list that is stored already."""


class Batch(msgspec.Struct, kw_only=True):
    format: int = JOB_FORMAT
    id: str
    region: str
    timeout: float
    jobs: list[Job]


class Seen(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the dispatcher needs to know of a finished check."""

    outcome: Outcome
    reason: str = ""
    era: Era = "unknown"
    tool_hash: str | None = None
    leaves_session: bool | None = None
    retry_after: float | None = None


class Report(msgspec.Struct, kw_only=True):
    """Sent when a batch starts, without results, and again once its rows are written."""

    batch: str
    results: list[Seen | None] | None = None
    """In the order of the batch's jobs. None for a check that was not started."""
