"""What the dispatcher and the workers say to each other. Times are Unix seconds."""

import msgspec

from muster_core.check import Era, Outcome

JOB_FORMAT = 1
MAX_HOLD_SECONDS = 300
"""The longest that one 429 stops a whole host, whatever its Retry-After."""


class Job(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One check to make."""

    url: str
    """The public key: normalised and masked."""
    secret_url: str | None = None
    """The URL to probe, where it differs from the public one."""
    host: str = ""
    round: int = 0
    attempt: int = 1
    """0 asks only for robots.txt."""
    read_robots: bool = False
    delay: float = 0
    """Seconds from the start of the batch, which spread its checks evenly."""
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
    patience: float
    """How long a check may wait for its host. One that would wait longer goes back to the dispatcher."""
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
    """Sent once a batch's rows are written."""

    batch: str
    results: list[Seen | None]
    """In the order of the batch's jobs. None for a check that was not made."""
    robots: dict[str, str | None] = {}
    """By origin, the rules that robots.txt has for us; None where it could not be read."""
