"""A fleet whose home fills up. `test_full_disk` runs this where it may mount a small disk."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from muster.lab.listener import Lab
from muster.local.clickhouse import embedded_store
from muster_core.errors import StoreRefused
from muster_core.runtime.files import write_whole
from muster_core.store.client import Store
from tests.rig import left_behind, until

MUSTER = [sys.executable, "-m", "muster"]


def muster(*arguments):
    done = subprocess.run([*MUSTER, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


@contextmanager
def full(disk):
    """Kept full, since the store frees a little now and then."""
    done = threading.Event()

    def fill():
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def keep_full():
        while not done.wait(0.01):
            fill()

    fill()
    keeper = threading.Thread(target=keep_full, daemon=True)
    keeper.start()
    yield
    done.set()
    keeper.join()
    (disk / "filler").unlink()


def hear(up, *phrases):
    unheard = {*phrases}
    while unheard:
        line = up.stderr.readline()
        print(line, end="", flush=True)
        assert line and "Traceback" not in line
        unheard = {phrase for phrase in unheard if phrase not in line}


def a_running_fleet(disk, servers):
    with subprocess.Popen([*MUSTER, "up", servers], stderr=subprocess.PIPE, text=True) as up:
        try:
            hear(up, "Round 1")
            until(lambda: "Error" not in muster("report"))
            with full(disk):
                failed = ("worker-local: Storing rows failed", "dispatcher: Storing rows failed")
                hear(up, *failed, "rows for raw_checks are lost")
                status = muster("status")
                print(status)
                assert status.startswith("Not healthy.") and "its disk is full" in status
                assert "Error" not in muster("report")
                assert "disk is full" in muster("targets", "opt-out", "provider.test")
            hear(up, "worker-local: Storing rows works again", "dispatcher: Storing rows works again")
            until(lambda: muster("status").startswith("Healthy."))
        finally:
            up.terminate()
        print(up.stderr.read())
    assert up.returncode == 0
    # The plans outlasted the full disk, so the checks that did not show as lost coverage.
    assert muster("sql", "SELECT sum(planned) > sum(measured) FROM rounds", "--format", "CSV") == "1\n"


def a_store_that_starts(disk):
    home = disk / "home"
    small = [home / "store" / name for name in ("access.json", "users.xml", "clickhouse-local.xml")]
    before = [path.read_bytes() for path in small]
    with full(disk):
        with pytest.raises(OSError, match=r"No space left.*access\.json"):
            write_whole(small[0], b"{}")
        assert "No space left on device" in muster("--home", str(disk / "new"), "report")
        with embedded_store(home) as urls, Store(urls.write) as store:
            assert len(store.rows("SELECT rand64() FROM numbers(200000)")) == 200_000
            assert b"".join(store.read_only("SELECT 1", {})) == b"1\n"
            with store.client() as client:
                assert client.raw_query("SELECT 1") == b"1\n"
            with pytest.raises(StoreRefused, match="disk is full"):
                store.insert("raw_tool_lists", [{"tool_hash": "a"}])
    assert [path.read_bytes() for path in small] == before and not list(home.rglob("*.draft"))


if __name__ == "__main__":
    disk, servers = Path(sys.argv[1]) / "disk", Path(sys.argv[1]) / "servers.txt"
    disk.mkdir()
    settings = {"home": disk / "home", "allow_networks": "127.0.0.0/8", "round_seconds": 3, "concurrency": 2}
    os.environ |= {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()}
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "none", disk], check=True)
    try:
        with Lab().listening() as lab:
            servers.write_text(f"http://127.0.0.1:{lab.port}/modern\n")
            a_running_fleet(disk, servers)
        a_store_that_starts(disk)
        assert left_behind(disk) == []
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
