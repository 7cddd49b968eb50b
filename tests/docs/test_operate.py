"""Follows docs/how-to/operate.md from top to bottom, with the machine's folders moved under a temporary one.

The test plays the part of systemd. Commands that would change the real machine do nothing.
"""

import configparser
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from muster.lab.listener import Lab
from muster.local.clickhouse import embedded_store
from muster.local.keeper import end_with_parent
from muster_core.store.client import Store
from muster_core.store.tables import SECRET_TABLES
from tests.rig import left_behind, until

PAGE = (Path(__file__).parents[2] / "docs/how-to/operate.md").read_text(encoding="utf-8")
REAL_PROGRAMS = ("cat", "chmod", "date", "env", "gzip", "ls", "mkdir", "mv", "redis-server", "tar")
STAND_INS = {
    **dict.fromkeys(("bin/apt-get", "bin/chown", "bin/git", "bin/python3", "bin/useradd"), ""),
    "opt/muster/bin/pip": "",
    "bin/runuser": 'shift 3; exec "$@"',
    "opt/muster/bin/muster": f'exec {shlex.quote(sys.executable)} -P -m muster "$@"',
}


class Machine:
    """Runs the page's commands under `root`. No program is on its PATH but those that are named above."""

    def __init__(self, root, replacements):
        self.root, self.home, self.replacements = root, root / "var/lib/muster", replacements
        self.unit = root / "etc/systemd/system/muster.service"
        self.service = None
        for folder in ("bin", "opt/muster/bin", "usr/local/bin", "etc/systemd/system"):
            (root / folder).mkdir(parents=True)
        for name in REAL_PROGRAMS:
            (root / "bin" / name).symlink_to(shutil.which(name))
        for name, script in STAND_INS.items():
            (root / name).write_text(f"#!/bin/sh\n{script}\n")
            (root / name).chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{root}/usr/local/bin:{root}/bin",
            "MUSTER_ALLOW_NETWORKS": "127.0.0.1/32",
            "MUSTER_CONCURRENCY": "1",
            "MUSTER_SITE_PORT": "0",
        }

    def blocks(self, heading):
        """Return the shell blocks under a heading, with this machine's paths and servers."""
        section = PAGE.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
        section = re.sub(r"(?<!\w)/(?=opt/|var/|etc/|usr/)", f"{self.root}/", section)
        for example, real in self.replacements.items():
            section = section.replace(example, real)
        return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)

    def follow(self, *blocks, before_start=lambda: None):
        """Run the blocks, which must succeed, and return what they printed."""
        printed = ""
        for part in re.split(r"^(systemctl .*)$", "".join(blocks), flags=re.MULTILINE):
            if part in ("systemctl start muster", "systemctl enable --now muster"):
                before_start()
                self.start()
            elif part == "systemctl stop muster":
                self.stop()
            elif part != "systemctl daemon-reload":
                done = self.shell(part)
                assert done.returncode == 0, part + done.stdout + done.stderr
                printed += done.stdout
        return printed

    def shell(self, script):
        command = ["/bin/sh", "-ec", script]
        return subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)

    def start(self):
        unit = self._service_section()
        with (self.root / "journal").open("w") as journal:
            self.service = subprocess.Popen(
                shlex.split(unit["ExecStart"]),
                cwd=unit["WorkingDirectory"],
                env=self.environment | dict([unit["Environment"].split("=", 1)]),
                stdin=subprocess.DEVNULL,
                stdout=journal,
                stderr=journal,
                preexec_fn=end_with_parent,
            )

    def await_round(self):
        journal = self.root / "journal"
        until(lambda: "Round 1" in journal.read_text() or self.service.poll() is not None, 240)
        assert self.service.poll() is None, journal.read_text()

    def stop(self):
        """Send SIGTERM to the main process alone. Nothing may be left for systemd to kill afterwards."""
        unit = self._service_section()
        assert unit["KillMode"] == "mixed"
        self.service.terminate()
        assert self.service.wait(int(unit["TimeoutStopSec"])) == 0
        assert not left_behind(self.home)

    def _service_section(self):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(self.unit)
        return unit["Service"]


@pytest.fixture
def machine(tmp_path):
    with Lab().listening() as lab:
        servers = {
            "https://search.example.com/mcp": f"http://127.0.0.1:{lab.port}/modern/mcp",
            "https://notes.example.com/mcp": f"http://127.0.0.1:{lab.port}/gone/mcp",
        }
        machine = Machine(tmp_path, servers)
        yield machine
        if machine.service:
            machine.service.terminate()
            machine.service.wait()


def digests(home):
    """Return the number of rows and a hash of the rows, for each table and view in the home's store."""
    query = "SELECT count() AS rows, sum(cityHash64(formatRow('TSV', *))) FROM {} SETTINGS final = 1"
    with embedded_store(home) as urls, Store(urls.write) as store:
        tables = [name for (name,) in store.stream("SHOW TABLES")]
        tables += [f"muster_secrets.{name}" for name in SECRET_TABLES]
        return {name: store.rows(query.format(name))[0] for name in tables}


@pytest.mark.timeout(900)
def test_the_page_can_be_followed_from_top_to_bottom(machine):
    machine.follow(*machine.blocks("Install Muster"))
    start, status = machine.blocks("Run it as a service")
    machine.follow(start)
    if shutil.which("systemd-analyze"):
        verified = subprocess.run(["systemd-analyze", "verify", machine.unit], capture_output=True, text=True)
        # A misspelt key is only a warning, which names the unit.
        assert verified.returncode == 0 and "muster.service" not in verified.stderr, verified.stderr
    machine.await_round()
    until(lambda: machine.shell(status).stdout.startswith("Healthy."))

    # Copies of a home prefer the same port, so they are read one at a time, while the service is stopped.
    states = []

    def read_homes():
        states.extend(map(digests, sorted(machine.home.parent.iterdir())))

    (backup,) = machine.follow(*machine.blocks("Back up"), before_start=read_homes).split()
    machine.await_round()
    machine.replacements["2027-01-03-0130.tar.gz"] = backup
    assert "first_check" in machine.follow(*machine.blocks("Restore"), before_start=read_homes)
    backed_up, restored, replaced = states
    assert restored == backed_up
    assert replaced["checks"]["rows"] > restored["checks"]["rows"] > 0
    machine.await_round()

    assert "The store is at schema version" in machine.follow(*machine.blocks("Upgrade"))
    machine.await_round()
    until(lambda: machine.shell(status).stdout.startswith("Healthy."))

    look, check = machine.blocks("Answer an alert")
    assert "down\twrong_path" in machine.follow(look)
    checked = machine.shell(check)
    assert checked.returncode == 1 and "404" in checked.stdout

    machine.stop()
    stopped = machine.shell(status)
    assert stopped.returncode == 1 and "no fleet is running" in stopped.stdout.lower()
