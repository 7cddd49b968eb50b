"""A store whose catalog has this source is labelled as simulated. No file or registry can have the name."""

from muster_core.store.client import Store

SOURCE = "simulation"


def is_simulated(store: Store) -> bool:
    return bool(
        store.value("SELECT count() FROM listing_spans WHERE source = {source:String}", source=SOURCE)
    )
