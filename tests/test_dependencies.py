"""pyproject.toml declares what is imported, and requirements.txt pins it."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[1]
CONFIGURATION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
PACKAGES = CONFIGURATION["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
PIN_LINES = (CHECKOUT / "requirements.txt").read_text().splitlines()

# What Muster uses of each that a minor release is free to change.
INTERNALS = {
    "celery": "celery.worker.state and celery.platforms",
    "chdb-core": "chdb._chdb",
    "clickhouse-connect": "driver.httputil, and the URLs that it requests",
    "kombu": "the names of its queues in Redis",
    "openpyxl": "reader.excel and packaging.relationship",
    "rtls": "that it resumes no session and takes the buffers of `ssl`, and `_sslobj`",
    "waitress": "wasyncore, and the server's trigger and dispatcher",
}
# The standard library's from Python 3.14 on, when the backport is not installed.
ZSTD = {"compression", "backports"}
# Scripts that run in an environment of their own, with an official SDK.
OWN_ENVIRONMENT = {
    "tests/workers/probe/mcp/sdks/gated.py",
    "tests/workers/probe/mcp/sdks/server.py",
    "tests/workers/probe/mcp/sdks/workshop.py",
    "tests/workers/probe/clients/drivers/driver.py",
    "tests/workers/probe/clients/drivers/login/driver.py",
    "tests/analytics/site/agents/caller.py",
    "benchmarks/sdk_client.py",
}


def by_name(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


RUNTIME = by_name(CONFIGURATION["project"]["dependencies"])
DEVELOPMENT = RUNTIME | by_name(CONFIGURATION["project"]["optional-dependencies"]["dev"])


def imported(folders):
    for path in (path for folder in folders for path in (CHECKOUT / folder).rglob("*.py")):
        if path.relative_to(CHECKOUT).as_posix() not in OWN_ENVIRONMENT:
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folders", "declared"),
    [(PACKAGES, RUNTIME), (["tests", "benchmarks", "scripts"], DEVELOPMENT)],
    ids=["source", "tests"],
)
def test_every_library_that_is_imported_is_declared(folders, declared):
    libraries = set(imported(folders)) - {*sys.stdlib_module_names, *ZSTD, *PACKAGES, *folders}
    providers = packages_distributions()
    assert libraries
    assert {
        name
        for name in libraries
        if declared.keys().isdisjoint(map(canonicalize_name, providers.get(name, [])))
    } == set()


@pytest.mark.parametrize("name", INTERNALS)
def test_a_library_whose_internals_are_used_is_held_to_its_minor_version(name):
    (pin,) = by_name(PIN_LINES)[name].specifier
    major, minor, *_ = pin.version.split(".")
    assert f"{major}.{int(minor) + 1}" not in RUNTIME[name].specifier, INTERNALS[name]


def test_the_pins_are_plain_versions_that_meet_what_is_declared():
    pins = [Requirement(line) for line in PIN_LINES]
    assert DEVELOPMENT.keys() <= {pin.name for pin in pins}
    for pin in pins:
        (exact,) = pin.specifier
        assert exact.operator == "=="
        assert exact.version in DEVELOPMENT.get(pin.name, pin).specifier, pin


def test_the_light_install_declares_nothing_that_the_full_one_does_not():
    light, full = tomllib.loads((CHECKOUT / "light/pyproject.toml").read_text()), CONFIGURATION
    assert {*light["project"]["dependencies"]} < {*full["project"]["dependencies"]}
    for key in ("name", "requires-python", "scripts"):
        assert light["project"][key] == full["project"][key]
