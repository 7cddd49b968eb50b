import re
import subprocess

import pytest
import yaml

from muster_core.runtime.settings import FIELDS, variable
from tests.deploy.deployment import CHECKOUT, CONTACT, DEPLOY, prepare, services, variables

PROMETHEUS = DEPLOY / "centre/prometheus"


@pytest.mark.parametrize("arguments", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_passes(arguments):
    done = subprocess.run(["promtool", *arguments.split()], cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_tested_quiet_and_firing_and_has_a_runbook_entry():
    (group,) = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]
    links = {rule["alert"]: rule["annotations"]["runbook"] for rule in group["rules"]}
    tested = {
        (case["alertname"], "exp_alerts" in case)
        for test in yaml.safe_load((PROMETHEUS / "alerts_test.yml").read_text())["tests"]
        for case in test["alert_rule_test"]
    }
    assert tested == {(name, firing) for name in links for firing in (False, True)}
    entries = re.findall(r"^## (\w+)$", (CHECKOUT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert links == {name: f"docs/runbook.md#{name.lower()}" for name in entries}


def test_the_deployment_uses_only_settings_that_exist():
    settings = {*map(variable, FIELDS)}
    files = [*DEPLOY.rglob("*.yaml"), DEPLOY / "make-secrets", DEPLOY / "image/Dockerfile"]
    assert {name for path in files for name in re.findall(r"MUSTER_\w+", path.read_text())} <= settings


def test_only_the_gateway_s_port_is_public_by_default(tmp_path):
    deploy = prepare(tmp_path)
    everything = services(deploy / "centre") | services(deploy / "region", MUSTER_JOIN="token")
    ports = [(name, port) for name, one in everything.items() for port in one.get("ports", [])]
    assert [one for one in ports if not one[1].startswith("127.0.0.1:")] == [("gateway", "0.0.0.0:8760:8760")]


def test_secrets_are_new_and_private_and_a_region_gets_none(tmp_path):
    deploy, other = prepare(tmp_path / "one"), prepare(tmp_path / "other")
    passwords = {name: value for name, value in variables(deploy / "centre").items() if "PASSWORD" in name}
    assert len({*passwords.values()} - {*variables(other / "centre").values()}) == len(passwords) == 5
    assert {path.name for path in (deploy / "region").iterdir()} == {"compose.yaml", "files"}
    for path in ("centre/.env", "centre/secrets", "centre/secrets/ca.key"):
        assert (deploy / path).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("host, check", [("centre.test", "-verify_hostname"), ("192.0.2.1", "-verify_ip")])
def test_making_secrets_again_keeps_them_and_renews_the_certificate(tmp_path, host, check):
    centre = prepare(tmp_path) / "centre"
    with (centre / ".env").open("a") as file:
        file.write("STORE_BIND=0.0.0.0")
    before, authority = variables(centre), (centre / "secrets/ca.pem").read_text()
    subprocess.run([centre.parent / "make-secrets", host, CONTACT], check=True)
    assert variables(centre) == before | {"MUSTER_CENTRE_ADDRESS": host}
    assert (centre / "secrets/ca.pem").read_text() == authority
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", check, host, "server.pem"]
    subprocess.run(verify, cwd=centre / "secrets", check=True)


@pytest.mark.parametrize(
    "arguments, cause",
    [([], "Usage"), (["https://centre.test", CONTACT], "HOST"), (["centre.test", "me"], "CONTACT")],
)
def test_making_secrets_names_a_bad_argument(tmp_path, arguments, cause):
    done = subprocess.run([prepare(tmp_path) / "make-secrets", *arguments], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith(cause)
