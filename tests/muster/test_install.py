import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "-q", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Shared, so that the libraries are compiled once."""
    folder = tmp_path_factory.mktemp("installed")
    uv("venv", "--python", sys.executable, folder)
    return folder


@pytest.mark.timeout(600)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout_it_scans_and_runs_a_fleet(
    origin, venv, tmp_path, servers, on_loopback
):
    requirement = f"git+{CHECKOUT.as_uri()}"
    if origin == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    uv("pip", "uninstall", "--python", venv, "mcp-muster")
    uv("pip", "install", "--python", venv, "-c", CHECKOUT / "requirements.txt", requirement)

    def muster(*arguments):
        settings = on_loopback | {"home": tmp_path / "home"}
        environment = os.environ | {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()}
        command = [venv / "bin/muster", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    muster("scan", servers)
    muster("up", servers, "--regions", "a,b", "--rounds", "2")
    totals = "SELECT countIf(verdict = 'pass') AS passed, countIf(verdict = 'fail') AS failed FROM verdicts"
    assert json.loads(muster("sql", totals, "--format", "JSONEachRow")) == {"passed": 9, "failed": 3}
