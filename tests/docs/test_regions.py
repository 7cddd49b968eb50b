"""Follows docs/how-to/run-several-regions.md, with local processes in place of the containers."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from tests.deploy.deployment import CHECKOUT, Deployment, variables
from tests.rig import until

PAGE = (CHECKOUT / "docs/how-to/run-several-regions.md").read_text(encoding="utf-8")
PACE = {"round_seconds": 10, "check_timeout": 5}


def follow(fleet, block, folder, **probing):
    """Run a block's commands from `folder`, and return what its `muster` commands printed."""
    printed = ""
    for line in block.splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            folder /= arguments[0]
        elif program == "muster":
            done = fleet.run(*map(fleet.here, arguments))
            printed += done.stdout + done.stderr
        elif line == "docker compose up -d --build" and folder.name == "centre":
            fleet.start_stores()
            fleet.start("dispatcher", **PACE)
            fleet.start("analytics", **PACE)
        elif line == "docker compose up -d --build":
            fleet.start(variables(folder)["REGION"], concurrency=1, **probing)
        elif line == "docker compose down":
            assert fleet.stop(variables(folder)["REGION"]) == 0
        elif program not in ("alias", "scp"):
            assert program in ("deploy/make-secrets", "echo", "printf", "chmod")
            subprocess.run(["sh", "-ec", line], cwd=folder, check=True)
    return printed


@pytest.mark.timeout(600)
def test_two_regions_join_and_check_the_servers_and_one_is_removed(tmp_path):
    installed = Path(sys.executable).with_name("muster")
    with Lab().listening() as lab, resolver() as dns, Deployment(tmp_path, installed) as fleet:
        page = PAGE.replace("centre.example.com", "localhost")
        page = re.sub(r"https://(\w+)\.example\.com/mcp", rf"http://\1.test:{lab.port}/modern/mcp", page)
        start, add, copy, join, look, stop, retire = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
        centre = fleet.deploy / "centre"

        follow(fleet, start + add + copy, tmp_path)
        for region in ("us-east", "eu-west"):
            block = join.replace("eu-west", region)
            follow(fleet, block, tmp_path, allow_networks="127.0.0.1/32", dns_servers=dns)

        (table,) = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
        expected = [*table.split(), "Healthy."]
        until(lambda: follow(fleet, look, centre).split()[: len(expected)] == expected, 180)
        passes = "SELECT uniqExact(region, url) FROM checks WHERE outcome = 'up'"
        until(lambda: fleet.run("sql", passes).stdout.split()[-1:] == ["4"], 180)

        follow(fleet, stop, fleet.deploy / "region")
        until(lambda: "Retired eu-west." in follow(fleet, retire, centre))
        assert "eu-west" not in fleet.run("regions").stdout
