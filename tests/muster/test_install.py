import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "-q", *map(str, arguments)], check=True)


@pytest.mark.timeout(600)
def test_installed_outside_the_checkout_it_scans_and_runs_a_fleet(tmp_path, servers, on_loopback):
    """From git, so the wheel is built of what is committed."""
    venv = tmp_path / "installed"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "-c", CHECKOUT / "requirements.txt", f"git+{CHECKOUT.as_uri()}")

    def muster(*arguments):
        settings = on_loopback | {"home": tmp_path / "home"}
        environment = os.environ | {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()}
        command = [venv / "bin/muster", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    muster("scan", servers)
    muster("up", servers, "--regions", "a,b", "--rounds", "2")
    totals = "SELECT countIf(verdict = 'pass') AS passed, countIf(verdict = 'fail') AS failed FROM verdicts"
    assert json.loads(muster("sql", totals, "--format", "JSONEachRow")) == {"passed": 9, "failed": 3}
