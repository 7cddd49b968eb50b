"""Writes a simulated run into a store, as the plans, checks and listings that a fleet would have left."""

import itertools
from pathlib import Path

import numpy as np

from benchmarks.simulation import fleet
from benchmarks.simulation.scoring import START
from benchmarks.simulation.world import ROUND_SECONDS, ROUNDS_A_DAY, World

_LOAD = Path(__file__).with_name("load.sql").read_text(encoding="utf-8")
_ROW = np.dtype(
    [
        ("endpoint", "<u4"),
        ("provider", "<u4"),
        ("round", "<u4"),
        ("attempt", "u1"),
        ("region", "u1"),
        ("outcome", "u1"),
        ("moment", "<f4"),
    ]
)
_TABLE = """
CREATE OR REPLACE TABLE simulated
(endpoint UInt32, provider UInt32, round DateTime('UTC'), attempt UInt8, region UInt8,
 outcome UInt8, moment Float32)
ENGINE = Memory
"""
_UP, _GATED, _DOWN, _NAME_NOT_FOUND = 1, 2, 3, 4


def load(store, shape, scenario):
    for _ in load_in_steps(store, shape, scenario, [ROUNDS_A_DAY] * shape.days):
        pass


def load_in_steps(store, shape, scenario, steps):
    """Yields after each step, which is a number of rounds."""
    world, faults = World(shape), scenario(shape)
    rounds = fleet.run(world, faults)
    for step in steps:
        rows = np.concatenate(
            [part for seen in itertools.islice(rounds, step) for part in _rows(world, faults, seen)]
        )
        store.execute(_TABLE)
        with store.client() as client:
            block = rows[np.argsort(rows["endpoint"], kind="stable")].tobytes()
            client.raw_insert("simulated", insert_block=block, fmt="RowBinary", settings={"async_insert": 0})
        store.execute(_LOAD, round_seconds=ROUND_SECONDS)
        yield


def _rows(world, faults, seen):
    """Attempt 0 is the plan's entry."""
    unresolved = np.array(
        [
            (seen.number, region) in faults and faults[seen.number, region].reason == "name_not_found"
            for region in range(world.shape.regions)
        ]
    )
    for attempt, made, region, passed in (
        (0, seen.planned, seen.region, seen.passed),
        (1, seen.reported, seen.region, seen.passed),
        (2, seen.reported & ~seen.passed, seen.confirming_region, seen.confirmed),
    ):
        failure = np.where(world.dead | unresolved[region], _NAME_NOT_FOUND, _DOWN)
        rows = np.zeros(made.sum(), _ROW)
        rows["endpoint"], rows["provider"] = np.flatnonzero(made), world.provider[made]
        rows["round"], rows["attempt"] = START + seen.number * ROUND_SECONDS, attempt
        rows["region"], rows["moment"] = region[made], seen.moment[made]
        rows["outcome"] = np.where(passed, np.where(world.gated, _GATED, _UP), failure)[made]
        yield rows
