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
import time
from pathlib import Path

import httpx
import pytest

from muster.lab.listener import Lab
from muster.local.clickhouse import embedded_store
from muster.local.keeper import end_with_parent
from muster_core.store.client import Store
from tests.rig import left_behind, until

PAGE = (Path(__file__).parents[2] / "docs/how-to/operate.md").read_text(encoding="utf-8")
REAL_PROGRAMS = ("cat", "chmod", "date", "env", "mkdir", "redis-server")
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

    def follow(self, *blocks):
        """Run the blocks, which must succeed, and return what they printed."""
        printed = ""
        for part in re.split(r"^(systemctl .*)$", "".join(blocks), flags=re.MULTILINE):
            if part in ("systemctl start muster", "systemctl enable --now muster"):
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

    def await_round(self, number=1):
        journal = self.root / "journal"
        until(lambda: f"Round {number}," in journal.read_text() or self.service.poll() is not None, 240)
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


def checks_in(home):
    with embedded_store(home) as urls, Store(urls.write) as store:
        return {tuple(row) for row in store.stream("SELECT url, checked_at FROM checks")}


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

    backed_up = checks_in(machine.home)
    machine.follow(*machine.blocks("Back up"))
    (backup,) = (machine.root / "var/backups/muster").iterdir()
    lost = {"url": "after the backup", "round": int(time.time())}
    with embedded_store(machine.home) as urls, Store(urls.write) as store:
        store.insert("raw_checks", [lost])
    machine.replacements["2027-01-03-0130.zip"] = backup.name
    assert "first_check" in machine.follow(*machine.blocks("Restore"))
    machine.await_round(2)
    (aside,) = machine.home.glob("replaced-*")
    restored, replaced = checks_in(machine.home), checks_in(aside)
    assert backed_up and backed_up <= restored & replaced
    assert restored - replaced, "The checks go on."
    assert lost["url"] in {url for url, _ in replaced} - {url for url, _ in restored}
    pages = re.findall(r"pages are at (\S+)", (machine.root / "journal").read_text())[-1]
    assert httpx.get(pages, trust_env=False).status_code == 200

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
