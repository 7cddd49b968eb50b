import pytest

from dispatcher.catalog.snapshot import CachedCatalog
from muster.terminal.adding import add_sources, read_sources
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings


def test_a_snapshot_that_could_not_be_written_is_made_up_for_and_serves_when_the_store_refuses(
    store, tmp_path, monkeypatch
):
    def full_disk(*_):
        raise OSError("No space left on device")

    settings, servers = Settings(home=tmp_path), tmp_path / "servers.txt"
    known = CachedCatalog(store, settings, 1e9)
    servers.write_text("https://provider.test/mcp")
    add_sources(store, read_sources(settings, [str(servers)]))
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        known.refresh([])
    known.refresh([])

    store.execute("RENAME TABLE listing_spans TO being_restored")
    assert CachedCatalog(store, settings, 1e9).endpoints == known.endpoints != []
    (tmp_path / "catalog-snapshot.v1.json").write_text("[{")
    with pytest.raises(StoreRefused):
        CachedCatalog(store, settings, 1e9)
