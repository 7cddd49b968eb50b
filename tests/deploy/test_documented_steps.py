"""Follows the steps in deploy.md and in the changelog, with local processes in place of the containers."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from muster.lab.listener import Lab
from muster.lab.resolver import resolver
from muster_core.joining.token import JoinToken
from tests.deploy.deployment import CHECKOUT, CONTACT, Deployment, variables
from tests.rig import until
from tests.upgrade.homes import as_released, unpacked
from tests.upgrade.test_upgrade import SPOOLED_CHECKS

pytestmark = pytest.mark.timeout(600)

INSTALLED = Path(sys.executable).with_name("muster")
PACE = {"round_seconds": 10, "check_timeout": 5}


def blocks_of(text, language="sh"):
    return re.findall(
        rf"```{language}\n(.*?) *```", text.replace("centre.example.com", "localhost"), re.DOTALL
    )


def follow(fleet, block, folder, roles=(), **settings):
    """Run a block's commands from `folder`, and return what its `muster` commands printed.

    At the centre, `docker compose up` starts the databases and `roles`.
    """
    printed = ""
    for line in map(str.strip, block.splitlines()):
        program, *arguments = shlex.split(re.sub("^docker compose run --rm dispatcher", "muster", line))
        if program == "cd":
            folder /= arguments[0]
        elif program == "muster":
            done = fleet.run(*map(fleet.here, arguments))
            assert done.returncode == 0, done.stderr
            printed += done.stdout
        elif line.startswith("docker compose up") and folder.name == "centre":
            fleet.start_stores()
            for role in roles:
                fleet.start(role, **PACE)
            fleet.await_ready(*roles)
        elif line.startswith("docker compose up"):
            token = variables(folder)["MUSTER_JOIN"]
            fleet.tokens[region := JoinToken.read(token).region] = token
            fleet.start(region, concurrency=1, **settings)
            fleet.await_ready(region)
        elif program != "alias" and "git pull" not in line:
            line = line.removeprefix("docker compose exec worker ")
            assert "docker" not in line
            subprocess.run(["sh", "-ec", line], cwd=folder, check=True)
    return printed


def rows(fleet, query):
    done = fleet.run("sql", query, "--format", "JSONEachRow")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_two_regions_join_and_check_the_servers_and_one_is_removed(tmp_path):
    with Lab().listening() as lab, resolver() as dns, Deployment(tmp_path, INSTALLED) as fleet:
        page = (CHECKOUT / "docs/reference/deploy.md").read_text(encoding="utf-8")
        page = re.sub(r"https://(\w+)\.example\.com/mcp", rf"http://\1.test:{lab.port}/modern/mcp", page)
        start, list_servers, add, join, look, *_ = blocks_of(page)
        centre = fleet.deploy / "centre"

        follow(fleet, start + list_servers, tmp_path, ("gateway", "dispatcher", "analytics"))
        for region in ("us-east", "eu-west"):
            token = follow(fleet, add.replace("eu-west", region), centre).strip()
            block = join.replace("TOKEN", token)
            follow(fleet, block, tmp_path, allow_networks="127.0.0.1/32", dns_servers=dns)
        assert (fleet.deploy / "region/.env").stat().st_mode & 0o077 == 0

        (table,) = blocks_of(page, "text")
        until(lambda: follow(fleet, look, centre).split() == table.split(), 180)
        passes = "SELECT DISTINCT region, url FROM checks WHERE outcome = 'up'"
        until(lambda: len(rows(fleet, passes)) == 4, 180)

        follow(fleet, blocks_of(page.partition("## Removing a region")[2])[0], centre)
        assert fleet.processes["eu-west"].wait(60) == 1
        assert "has revoked this token" in fleet.log("eu-west").splitlines()[-1]
        until(lambda: "eu-west" not in follow(fleet, look, centre))
        assert fleet.is_ready("us-east") and len(rows(fleet, passes)) == 4


def test_moving_to_tokens_keeps_the_data_and_stores_a_region_s_old_spool(tmp_path):
    """The store and the spool are as release 0.1.0 left them, and the spool is that of region `a`.

    No dispatcher is started, because the servers in that store's catalog are not running.
    """
    old = unpacked("8b9e539", tmp_path / "old")
    shutil.copytree(old / "store", tmp_path / "store", symlinks=True)
    shutil.copytree(old / "spool/worker", tmp_path / "a/spool/worker")
    steps = (CHECKOUT / "CHANGELOG.md").read_text(encoding="utf-8").partition("### To move a deployment")[2]
    upgrade_centre, add, upgrade_region, move_spool, *_ = blocks_of(steps.replace("eu-west", "a"))

    with Deployment(tmp_path, INSTALLED) as fleet:
        centre, region = fleet.deploy / "centre", fleet.deploy / "region"
        kept = variables(centre)
        shared = [
            f"{user}_{kind}=old" for user in ("WORKER", "REDIS_WORKER") for kind in ("PASSWORD", "SHA256")
        ]
        lines = [f"{name}={value}" for name, value in kept.items() if name != "MUSTER_CENTRE_ADDRESS"]
        (centre / ".env").write_text("\n".join([*lines, *shared, ""]))
        (region / ".env").write_text(
            f"MUSTER_CLICKHOUSE_URL=old\nMUSTER_REDIS_URL=old\nMUSTER_CONTACT={CONTACT}\n"
            "KEDA_REDIS_PASSWORD=old\nREGION=a\nIPV6=false\n"
        )

        follow(fleet, upgrade_centre, tmp_path, ["gateway"])
        assert "Regions can join" in fleet.log("gateway") and variables(centre) == kept
        # The keys in the stored URLs are masked by a migration, so the URLs themselves are not compared.
        columns = ("round", "region", "attempt", "checked_at", "outcome", "reason", "total_ms")
        stored = rows(fleet, f"SELECT {', '.join(columns)} FROM checks")
        released = [{name: row[name] for name in columns} for row in as_released(old, "checks")]
        assert sorted(stored, key=str) == sorted(released, key=str)
        assert len(rows(fleet, "SELECT * FROM listings")) == len(as_released(old, "listings"))

        token = follow(fleet, add, centre).strip()
        follow(fleet, upgrade_region.replace("TOKEN", token), tmp_path)
        assert variables(region) == {"IPV6": "false", "MUSTER_JOIN": token}
        follow(fleet, move_spool, tmp_path / "a")
        until(lambda: not [*tmp_path.glob("a/spool/*/*.gz")])
        assert not [*tmp_path.glob("a/spool/*/set-aside/*")], fleet.log("a")
        assert len(rows(fleet, "SELECT round FROM checks")) == len(released) + SPOOLED_CHECKS
        unlisted = "SELECT url FROM checks WHERE tool_hash NOT IN (SELECT tool_hash FROM tool_lists)"
        assert rows(fleet, unlisted) == []
        follow(fleet, move_spool, tmp_path / "a")  # The step also works when there is nothing to move.
