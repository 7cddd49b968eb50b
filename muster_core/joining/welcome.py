"""What the gateway tells a worker that shows a valid token."""

import msgspec


class Welcome(msgspec.Struct, kw_only=True):
    migrations: set[int]
    """The migrations that the centre's store has had. A worker of another release refuses to work."""
    redis_user: str
    redis_database: int
    partner: bool
    contact: str
    round_seconds: int
    allow_networks: str
    """The private networks that checks may reach, or "" for a region that someone else runs."""
    extra_roots: str
    """The contents of the operator's MUSTER_CA_FILE."""
