"""Writes a simulated run into a store, as the plans, checks and listings that a fleet would have left."""

import itertools
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.simulation import fleet
from benchmarks.simulation.fleet import SEEN, START
from benchmarks.simulation.world import ROUND_SECONDS, ROUNDS_A_DAY, World
from muster_core.records.plan import FalsePassDecision

_LOAD = Path(__file__).with_name("load.sql").read_text(encoding="utf-8")
_ROW = np.dtype(
    [
        ("endpoint", "<u4"),
        ("provider", "<u4"),
        ("round", "<u4"),
        ("attempt", "u1"),
        ("region", "u1"),
        ("seen", "u1"),
        ("platform", "u1"),
        ("gated", "?"),
        ("moment", "<f4"),
        ("last_region", "?"),
    ]
)
_TABLE = """
CREATE OR REPLACE TABLE simulated
(endpoint UInt32, provider UInt32, round DateTime('UTC'), attempt UInt8, region UInt8,
 seen UInt8, platform UInt8, gated Bool, moment Float32, last_region Bool)
ENGINE = Memory
"""
_SEEN = {"reasons": [seen.reason for seen in SEEN], "witnessed": [seen.witnessed for seen in SEEN]}


def load(store, shape, scenario):
    for _ in load_in_steps(store, shape, scenario, [ROUNDS_A_DAY] * shape.days):
        pass


def load_in_steps(store, shape, scenario, steps):
    """Load the run into the store in steps, each of the given number of rounds, and yield after each step."""
    world = World(shape)
    rounds = fleet.run(world, scenario(shape))
    for step in steps:
        some = list(itertools.islice(rounds, step))
        rows = np.concatenate([_rows(world, seen) for seen in some])
        if decisions := [decision for seen in some for decision in _decisions(seen)]:
            store.insert("round_decisions", decisions)
        store.execute(_TABLE)
        with store.client() as client:
            block = rows[np.argsort(rows["endpoint"], kind="stable")].tobytes()
            client.raw_insert("simulated", insert_block=block, fmt="RowBinary", settings={"async_insert": 0})
        store.execute(_LOAD, round_seconds=ROUND_SECONDS, **_SEEN)
        yield


def _decisions(seen):
    start = datetime.fromtimestamp(START + seen.number * ROUND_SECONDS, UTC)
    return [FalsePassDecision(start, region, evidence, start) for region, evidence in seen.lying.items()]


def _rows(world, seen):
    """Return one round's rows for the table `simulated`. A row with attempt 0 is an entry of the plan."""
    made, planned = seen.made, len(seen.planned)
    rows = np.zeros(planned + len(made.endpoint), _ROW)
    rows["endpoint"] = endpoints = np.concatenate([seen.planned, made.endpoint])
    rows["region"] = np.concatenate([seen.planned_region, made.region])
    rows["provider"], rows["platform"] = world.provider[endpoints], world.platform[endpoints]
    rows["round"], rows["gated"] = START + seen.number * ROUND_SECONDS, world.gated[endpoints]
    for name in ("attempt", "seen", "moment", "last_region"):
        rows[name][planned:] = getattr(made, name)
    return rows
