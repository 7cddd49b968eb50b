CREATE TABLE IF NOT EXISTS round_decisions
(
    round DateTime('UTC') COMMENT 'The start of the round',
    region String COMMENT 'The region whose round was overruled',
    discounted Bool COMMENT 'True to discount the round, false to restore it',
    reason String COMMENT 'Why, in the operator''s words',
    decided_at DateTime64(6, 'UTC') DEFAULT now64(6) COMMENT 'When; the latest decision holds'
)
ENGINE = ReplacingMergeTree
ORDER BY (round, region, decided_at);

CREATE VIEW IF NOT EXISTS decisions AS SELECT * FROM round_decisions FINAL;

CREATE TABLE IF NOT EXISTS day_rounds
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    round DateTime('UTC') COMMENT 'The start of the round',
    region LowCardinality(String) COMMENT 'Where the checks were made from',
    planned UInt32 COMMENT 'First checks planned',
    measured UInt32 COMMENT 'First checks that passed or failed',
    failed UInt32 COMMENT 'First checks that failed',
    discounted Bool COMMENT 'Whether the region''s checks in this round count for nothing',
    cause LowCardinality(String) COMMENT 'Why it is discounted: region, fleet or operator; empty if it counts',
    mass_failure Bool COMMENT 'What the test found, whatever the operator decided',
    providers UInt32 COMMENT 'Providers in the test: those with an endpoint that passed last time',
    dropouts UInt32 COMMENT 'Those of them with more than half of such checks failing',
    expected Float64 COMMENT 'The dropouts expected from the region''s last 48 counted rounds',
    chance Float64 COMMENT 'The binomial probability of at least so many dropouts',
    silent UInt32 COMMENT 'Providers not known to be failing that gave no HTTP reply at all',
    blackout Bool COMMENT 'Whether nearly all providers failed before any HTTP reply',
    reasons Map(String, UInt32) COMMENT 'The leading reasons among the failed checks of those that went away',
    set_aside Array(String) COMMENT 'Providers away for over a day whose checks from this region are unmeasured',
    flagged Bool COMMENT 'Whether some are set aside only because no other region can tell if they are down',
    operator_reason Nullable(String) COMMENT 'Why an operator discounted or restored the round'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (round, region)
SETTINGS old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS rounds AS SELECT * EXCEPT build FROM day_rounds WHERE build IN current_builds;

-- What the mass-failure test remembers at the end of a day, as a NumPy archive.
CREATE TABLE IF NOT EXISTS day_memory (day Date, build UInt64, archive String CODEC(ZSTD(1)))
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY tuple()
SETTINGS old_parts_lifetime = 10;
