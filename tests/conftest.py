import itertools
import os
import subprocess
import sys

import pytest
from hypothesis import settings as hypothesis_settings

from muster.local.clickhouse import embedded_store
from tests.databases import scratch_store
from tests.wrong_clock import shifted

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

_databases = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def _own_settings():
    """No test sees the settings or the home of the person who runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MUSTER_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    """One real ClickHouse server for the whole run."""
    with embedded_store(tmp_path_factory.mktemp("clickhouse")) as urls:
        yield urls


@pytest.fixture
def store(clickhouse):
    """A migrated database of the test's own."""
    with scratch_store(f"{clickhouse.write}_{next(_databases)}") as store:
        yield store


@pytest.fixture
def muster(tmp_path):
    """Runs the real command in `tmp_path` with a home of its own. `clock` is so many seconds fast,
    and other keywords are settings."""

    def run(*arguments, stdin="", clock=0, **settings):
        settings = {"home": tmp_path / "home"} | settings
        variables = {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()}
        return subprocess.run(
            [sys.executable, "-m", "muster", *map(str, arguments)],
            env=os.environ | variables | (shifted(clock) if clock else {}),
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            text=True,
        )

    return run
