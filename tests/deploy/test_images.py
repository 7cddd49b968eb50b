"""Checks that the compose files give each image the mounts, users and variables that it needs."""

import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from tests.deploy.deployment import CHECKOUT, CONTACT, DEPLOY, services

# The folders that each image's user may write. Read its entrypoint again before changing a version.
WRITABLE = {
    "redis:7": {"/data"},
    # Its entrypoint starts as root, and hands over the data folder and the path of every disk.
    "clickhouse/clickhouse-server:26.11": {
        "/var/lib/clickhouse",
        *(
            path.text.rstrip("/")
            for path in ElementTree.parse(DEPLOY / "centre/clickhouse/server.xml").iterfind(".//disks/*/path")
        ),
    },
    "prom/prometheus:v3.5.0": {"/prometheus"},
    "prom/alertmanager:v0.33.1": {"/alertmanager"},
    "grafana/grafana:12.2.0": {"/var/lib/grafana"},
    "ours": {*re.search(r"-g muster (.*)", (DEPLOY / "image/Dockerfile").read_text())[1].split()},
}


@pytest.fixture(scope="module")
def deploy(tmp_path_factory):
    """As checked out under a strict umask."""
    folder = tmp_path_factory.mktemp("images") / "deploy"
    shutil.copytree(DEPLOY, folder, ignore=shutil.ignore_patterns(".env", "secrets"))
    subprocess.run(["chmod", "-R", "go=", folder], check=True)
    subprocess.run([folder / "make-secrets", "localhost", CONTACT], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def everything(deploy):
    """Each service, with `mounts` from a path in the container to a file here or the name of a volume."""
    found = {}
    for folder in (deploy / "centre", deploy / "region"):
        secrets = yaml.safe_load((folder / "compose.yaml").read_text()).get("secrets")
        for name, service in services(folder, MUSTER_JOIN="token").items():
            mounts = {
                one["target"]: folder / secrets[one["source"]]["file"] for one in service.get("secrets", [])
            }
            for source, target, *_ in (volume.split(":") for volume in service.get("volumes", [])):
                mounts[target] = folder / source if source.startswith(".") else source
            found[name] = service | {"mounts": mounts}
    return found


def is_mounted(service, path):
    return any(
        (source / os.path.relpath(path, target)).exists()
        for target, source in service["mounts"].items()
        if not isinstance(source, str) and f"{path}/".startswith(f"{target}/")
    )


def test_a_volume_is_where_the_image_s_user_may_write_and_any_user_may_read_a_mounted_file(everything):
    for name, service in everything.items():
        writable = WRITABLE[service.get("image", "ours")]
        assert not {"user", "entrypoint", "read_only"} & service.keys(), name
        for target, source in service["mounts"].items():
            if isinstance(source, str):
                assert target in writable, name
                continue
            for path in (source, *source.rglob("*")):
                needed = 0o005 if path.is_dir() else 0o004
                assert path.stat().st_mode & needed == needed, path


def test_the_stores_keep_the_rights_with_which_they_change_owners_and_drop_root(everything):
    assert not {"cap_drop", "security_opt"} & {*everything["redis"], *everything["clickhouse"]}
    # With any other first word, the entrypoint would leave Redis running as root.
    assert everything["redis"]["command"][0] == "redis-server"
    # With a command, the entrypoint would prepare no folder.
    assert "command" not in everything["clickhouse"]


def test_clickhouse_keeps_its_own_users_file_and_loses_its_default_user(everything):
    service = everything["clickhouse"]
    files = {target: source for target, source in service["mounts"].items() if "clickhouse-server" in target}
    assert [target.rpartition("/")[0] for target in files] == [
        "/etc/clickhouse-server/config.d",
        "/etc/clickhouse-server/users.d",
    ]
    server, users = map(ElementTree.parse, files.values())
    assert users.find("users/default").attrib == {"remove": "remove"}
    # Any other variable of the entrypoint's would make a user, or need a port that is closed.
    assert {name: value for name, value in service["environment"].items() if "CLICKHOUSE" in name} == {
        "CLICKHOUSE_SKIP_USER_SETUP": "1"
    }
    for element in users.iterfind(".//*[@from_env]"):
        assert re.fullmatch(r"[0-9a-f]{64}", service["environment"][element.get("from_env")])
    assert service["healthcheck"]["test"][-1] == f"https://127.0.0.1:{server.findtext('https_port')}/ping"


@pytest.mark.parametrize("name", ["prometheus", "alertmanager"])
def test_the_image_s_own_command_finds_our_configuration(everything, name):
    assert "command" not in everything[name] and is_mounted(everything[name], f"/etc/{name}/{name}.yml")


def test_every_file_that_a_service_is_told_of_is_mounted(everything):
    configured = {"clickhouse": "clickhouse/*.xml", "grafana": "grafana/provisioning/*/*"}
    for name in everything.keys() - {"prometheus", "alertmanager", "worker"}:
        service = everything[name]
        text = str([service.get("command"), service.get("environment")])
        text += "".join(path.read_text() for path in (DEPLOY / "centre").glob(configured.get(name, "none")))
        paths = re.findall(r"/etc/[\w/.]+", text)
        assert paths and all(is_mounted(service, path) for path in paths), name


def test_grafana_has_a_pinned_plugin_and_the_variables_of_its_data_sources(everything):
    given = everything["grafana"]["environment"]
    text = (DEPLOY / "centre/grafana/provisioning/datasources/muster.yml").read_text()
    plugin, version = given["GF_PLUGINS_PREINSTALL_SYNC"].split("@")
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert {source["type"] for source in yaml.safe_load(text)["datasources"]} == {"prometheus", plugin}
    assert {*re.findall(r"\$([A-Z]\w+)", text)} <= given.keys()


def test_the_documented_upgrade_makes_every_container_read_its_files_again():
    section = (CHECKOUT / "docs/reference/deploy.md").read_text().partition("## Upgrading")[2]
    assert "\ndocker compose up -d --build --force-recreate\n" in section.split("```")[1]
