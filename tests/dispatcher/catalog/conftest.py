import pytest

from dispatcher.catalog.files.reading import read_file
from dispatcher.catalog.sources import sync
from tests.dispatcher.catalog.loopback_registry import running_registry


@pytest.fixture
def read(tmp_path):
    """Saves a file and reads it as a source."""

    def save_and_read(content, name="servers.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(str(tmp_path / name))

    return save_and_read


@pytest.fixture
def add(store, read):
    """Saves a file and syncs the catalog to it."""

    def save_and_add(content, now, name="servers.csv"):
        changes = sync.compare(store, read(content, name))
        sync.add(store, changes, now)
        return changes

    return save_and_add


@pytest.fixture
def registry():
    with running_registry() as running:
        yield running
