"""Checks that need kustomize and docker-compose. `make check-deploy` runs them, and `make test` does not."""

import json
import re
import subprocess

import kubernetes_validate
import pytest
import yaml

from muster_core.broker.queues import queues_of
from tests.deploy.deployment import CHECKOUT, DEPLOY, prepare, services

REGIONS = sorted(path.name for path in (DEPLOY / "kubernetes/regions").iterdir())


@pytest.fixture
def deploy(tmp_path):
    return prepare(tmp_path)


def compose(folder):
    return subprocess.run(
        ["docker-compose", "config", "--format", "json"], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize("part", ["centre", "region"])
def test_compose_reads_the_commands_and_settings_that_the_tests_start(deploy, part):
    with (deploy / part / ".env").open("a") as file:
        file.write("MUSTER_JOIN=token\n")
    done = compose(deploy / part)
    assert (done.returncode, done.stderr) == (0, "")
    built, started = json.loads(done.stdout), services(deploy / part)
    assert built["services"].keys() == started.keys()
    for name, service in built["services"].items():
        for key in ("command", "environment"):
            assert service.get(key) == started[name].get(key)
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or (deploy / volume["source"]).exists()
        if build := service.get("build"):
            assert build["context"] == str(deploy.parent) and (CHECKOUT / build["dockerfile"]).exists()
    assert all((deploy / secret["file"]).exists() for secret in built.get("secrets", {}).values())


@pytest.mark.parametrize("part", ["centre", "region"])
def test_compose_does_not_start_without_secrets(deploy, part):
    (deploy / part / ".env").unlink(missing_ok=True)
    done = compose(deploy / part)
    assert done.returncode and "required variable" in done.stderr


@pytest.mark.parametrize("line, enabled", [("", True), ("IPV6=false", False)])
def test_a_region_s_network_has_ipv6_unless_it_is_turned_off(deploy, line, enabled):
    with (deploy / "region/.env").open("a") as file:
        file.write(f"MUSTER_JOIN=token\n{line}\n")
    assert json.loads(compose(deploy / "region").stdout)["networks"]["default"]["enable_ipv6"] is enabled


def test_the_documented_upgrade_changes_the_pods(deploy):
    (line,) = re.findall(r".*kustomize edit.*", (CHECKOUT / "docs/reference/deploy.md").read_text())
    for image in ("example.com/ours:one", "example.com/ours:two"):
        script = f"image={image}; {line}; kustomize build deploy/kubernetes/regions/eu-west"
        text = subprocess.check_output(["sh", "-ec", script], cwd=deploy.parent, text=True)
        (pods,) = (
            one["spec"]["template"] for one in yaml.safe_load_all(text) if one["kind"] == "StatefulSet"
        )
        assert pods["spec"]["containers"][0]["image"] == image


@pytest.mark.parametrize("region", REGIONS)
def test_an_overlay_is_valid_and_runs_and_scales_its_own_region(deploy, region):
    text = subprocess.check_output(["kustomize", "build", deploy / "kubernetes/regions" / region], text=True)
    built = {one["kind"]: one for one in yaml.safe_load_all(text)}
    for one in built.values():
        assert one["metadata"]["namespace"] == f"muster-{region}"
        if not one["apiVersion"].startswith("keda.sh/"):
            kubernetes_validate.validate(one, "1.34", strict=True)

    (container,) = built["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["args"] == ["worker", "--region", region]
    assert {"secretRef": {"name": "muster"}} in container["envFrom"]
    assert {"configMapRef": {"name": built["ConfigMap"]["metadata"]["name"]}} in container["envFrom"]
    scaled = built["ScaledObject"]["spec"]
    assert scaled["scaleTargetRef"]["name"] == built["StatefulSet"]["metadata"]["name"]
    assert {trigger["metadata"]["listName"] for trigger in scaled["triggers"]} == {*queues_of(region)}
    assert {trigger["authenticationRef"]["name"] for trigger in scaled["triggers"]} == {
        built["TriggerAuthentication"]["metadata"]["name"]
    }
