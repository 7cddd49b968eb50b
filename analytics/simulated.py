"""Tells whether a store holds made-up data, so that pages and reports can say so.

Simulated listings have the source `simulation`. No file or registry can have that name.
"""

from muster_core.store.client import Store

SOURCE = "simulation"


def is_simulated(store: Store) -> bool:
    return bool(
        store.value("SELECT count() FROM listing_spans WHERE source = {source:String}", source=SOURCE)
    )
