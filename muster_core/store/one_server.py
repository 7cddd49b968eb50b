"""Verifies that one ClickHouse server answers every request, since Muster reads what it has just written."""

from muster_core.errors import StoreRefused
from muster_core.store.client import Store
from muster_core.store.errors import STAY_ON_ONE_SERVER

SERVER = "toString((hostName(), tcpPort(), serverUUID()))"
"""An SQL expression that identifies the server that runs the query."""

_CONNECTIONS = 8


def require_one_server(store: Store) -> None:
    """Raise `StoreRefused` if a load balancer spreads the requests over several ClickHouse servers."""
    # Use a new connection for each query, because a load balancer may choose the server per connection.
    with store.client() as client:
        servers = {
            client.raw_query(f"SELECT {SERVER}", transport_settings={"Connection": "close"})
            for _ in range(_CONNECTIONS)
        }
    if len(servers) > 1:
        raise StoreRefused(f"{len(servers)} ClickHouse servers answer in turn. {STAY_ON_ONE_SERVER}")
