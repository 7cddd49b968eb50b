"""The compose files give each role the settings that its code reads."""

import inspect
import re

import pytest
import yaml

from muster_core.runtime.settings import FIELDS, Settings, variable
from tests.deploy.deployment import CHECKOUT, DEPLOY

# The operator's commands run in the dispatcher's service.
COMMANDS = "muster/commands/data muster/commands/*.py muster/check muster/local muster/terminal workers"
CODE = {
    "dispatcher": f"dispatcher muster_core muster/commands/roles/dispatcher.py {COMMANDS}",
    "gateway": "dispatcher/gateway muster/commands/roles/gateway.py",
    "analytics": "analytics muster/commands/roles/analytics.py",
    "site": "analytics/site muster/commands/roles/serve.py",
    "worker": "workers muster_core muster/commands/roles/worker.py",
}
IN_THE_IMAGE = {*re.findall(r"^ENV (MUSTER_\w+)", (DEPLOY / "image/Dockerfile").read_text(), re.MULTILINE)}
FIXED_BY_THE_PUBLISHED_PORT = {"MUSTER_SITE_PORT"}
# Only `muster up` and the demo run these files, and a deployment runs neither.
NOT_RUN_IN_A_DEPLOYMENT = {
    CHECKOUT / "muster/local/launch.py",
    CHECKOUT / "muster/local/fleet.py",
    CHECKOUT / "muster/commands/up.py",
}
ROLE_WITHIN = {"analytics": "site", "dispatcher": "gateway"}


def files_of(role):
    roots = [path for pattern in CODE[role].split() for path in CHECKOUT.glob(pattern)]
    return {file for root in roots for file in (root, *root.rglob("*.py")) if file.is_file()}


def read_in(text, owner="settings"):
    found = set()
    for name in re.findall(rf"{owner}\.(\w+)", text):
        if name in FIELDS:
            found.add(variable(name))
        elif isinstance(derived := getattr(Settings, name, None), property):
            found |= read_in(inspect.getsource(derived.fget), "self")
    return found


def service(role):
    compose = DEPLOY / ("region" if role == "worker" else "centre") / "compose.yaml"
    return yaml.safe_load(compose.read_text())["services"][role]


@pytest.mark.parametrize("role", CODE)
def test_a_role_is_given_each_setting_that_it_reads(role):
    files = files_of(role) - NOT_RUN_IN_A_DEPLOYMENT
    if role in ROLE_WITHIN:
        files -= files_of(ROLE_WITHIN[role])
    read = read_in("".join(file.read_text() for file in files)) - IN_THE_IMAGE - FIXED_BY_THE_PUBLISHED_PORT
    given = service(role)["environment"]
    if "MUSTER_JOIN" in given:  # A join token takes the place of the databases' URLs.
        read -= {"MUSTER_CLICKHOUSE_URL", "MUSTER_REDIS_URL"}
    assert read and not read - given.keys()
    if "MUSTER_CA_FILE" in given:
        assert "./files:/srv/files:ro" in service(role)["volumes"]
    for name, value in given.items():
        assert not value.startswith("${MUSTER_") or value.startswith(f"${{{name}:")


def test_every_setting_reaches_some_role():
    given = {name for role in CODE for name in service(role)["environment"]}
    assert {*map(variable, FIELDS)} - given <= IN_THE_IMAGE | FIXED_BY_THE_PUBLISHED_PORT
