"""Configures and starts the embedded ClickHouse server, which listens on loopback and requires passwords."""

import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from muster.installs import NeedsFullInstall
from muster.local.shared_server import Access, shared_server
from muster_core.runtime.files import write_whole
from muster_core.store import bell
from muster_core.store.tables import PUBLIC_TABLES

_SERVER_XML = """<clickhouse>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{access.port}</http_port>
  <tcp_port>{access.native_port}</tcp_port>
  <users_config>users.xml</users_config>
  <!-- A write that meets the very end of the disk can leave a damaged part, so writes stop before that. -->
  <storage_configuration>
    <disks><default><keep_free_space_bytes>33554432</keep_free_space_bytes></default></disks>
  </storage_configuration>
  <backups><allowed_path>{backups}</allowed_path></backups>
  <!-- By default, the server wakes every 50 ms to measure its own memory. -->
  <memory_worker_period_ms>1000</memory_worker_period_ms>
  <merge_tree>
    <fsync_after_insert>1</fsync_after_insert>
    <fsync_part_directory>1</fsync_part_directory>
  </merge_tree>
</clickhouse>
"""

# The user `default` runs the start-up statements, and cannot have a password. Nobody else can log in as that
# user, because it is limited to one session and the start-up statements never end.
_USERS_XML = """<clickhouse>
  <profiles>
    <default><{bell_setting}>{bell}</{bell_setting}></default>
    <start_up><max_sessions_for_user>1</max_sessions_for_user></start_up>
    <reader><profile>default</profile><readonly>2</readonly></reader>
  </profiles>
  <users>
    <default>
      <no_password/><profile>start_up</profile>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
    </default>
    <muster>
      <password_sha256_hex>{password}</password_sha256_hex>
      <profile>default</profile>
    </muster>
    <reader>
      <password_sha256_hex>{read_password}</password_sha256_hex>
      <profile>reader</profile>
      <grants>{grants}</grants>
    </reader>
    <requester>
      <password_sha256_hex>{request_password}</password_sha256_hex>
      <profile>default</profile>
      <grants><query>GRANT INSERT ON muster.recheck_requests</query></grants>
    </requester>
  </users>
</clickhouse>
"""


class StoreUrls(NamedTuple):
    """Holds the store's addresses for writing, for reading and for saving visitors' requests."""

    write: str
    read: str
    request: str = ""
    """The address for a user that can only save visitors' requests, or "" if there is no such user."""


def backup_folder(home: Path) -> Path:
    """Return the only folder in which the embedded server may write a backup, or read one."""
    return home.resolve() / "store" / "backup"


@contextmanager
def embedded_store(home: Path) -> Iterator[StoreUrls]:
    """Start the ClickHouse server in Muster's home folder unless it is running, and yield its addresses."""
    folder = home / "store"

    def configure(access: Access) -> list[str]:
        if not importlib.util.find_spec("chdb"):
            raise NeedsFullInstall("Unless you set MUSTER_CLICKHOUSE_URL, this command")
        (folder / bell.FILE_NAME).touch()
        users = _USERS_XML.format(
            bell_setting=bell.SETTING,
            bell=escape(str(folder.resolve() / bell.FILE_NAME)),
            password=hashlib.sha256(access.password.encode()).hexdigest(),
            read_password=hashlib.sha256(access.read_password.encode()).hexdigest(),
            request_password=hashlib.sha256(access.request_password.encode()).hexdigest(),
            grants="".join(f"<query>GRANT SELECT ON muster.{name}</query>" for name in PUBLIC_TABLES),
        )
        server = _SERVER_XML.format(access=access, backups=escape(str(backup_folder(home))))
        write_whole(folder / "clickhouse-local.xml", server.encode())
        write_whole(folder / "users.xml", users.encode())
        return [sys.executable, "-P", "-m", "muster.local.clickhouse_server"]

    with shared_server(folder, configure) as access:
        yield StoreUrls(
            write=f"http://muster:{access.password}@127.0.0.1:{access.port}/muster",
            read=f"http://reader:{access.read_password}@127.0.0.1:{access.port}/muster",
            request=f"http://requester:{access.request_password}@127.0.0.1:{access.port}/muster",
        )
