import inspect
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import settings as hypothesis_settings

from muster.local.clickhouse import embedded_store
from tests.databases import granting_the_reader, reused_store
from tests.wrong_clock import shifted

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

_STARTERS = {"embedded_store", "open_store", "local_redis", "subprocess"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks as `service` each test that names one of the starters: itself, or in a fixture or a helper."""
    for item in items:
        fixtures = [each.func for same in item._fixtureinfo.name2fixturedefs.values() for each in same]
        if any(_names_a_starter(each, set()) for each in [item.function, *fixtures]):
            item.add_marker("service")


def _names_a_starter(thing, seen):
    if not (inspect.isfunction(thing) or inspect.isclass(thing)) or thing in seen:
        return False
    seen.add(thing)
    if not thing.__module__.startswith("tests."):
        return False
    if inspect.isclass(thing):
        return any(_names_a_starter(method, seen) for method in vars(thing).values())
    function = inspect.unwrap(thing)
    names = _names_in(function.__code__)
    return bool(names & _STARTERS) or any(_names_a_starter(function.__globals__.get(n), seen) for n in names)


def _names_in(code):
    return set(code.co_names).union(*map(_names_in, filter(inspect.iscode, code.co_consts)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Fails an unmarked test that starts a process all the same, so that `make test-fast` has none."""

    def refuse(_, args, *more, **options):
        pytest.fail(f"This test starts {args}. Mark it with `pytest.mark.service`.")

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("service"):
            patch.setattr(subprocess.Popen, "__init__", refuse)
        return (yield)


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
    with ExitStack() as stack:
        with granting_the_reader():
            urls = stack.enter_context(embedded_store(tmp_path_factory.mktemp("clickhouse")))
        yield urls


@pytest.fixture
def store(clickhouse):
    """A migrated, empty database."""
    with reused_store(f"{clickhouse.write}_test") as store:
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
