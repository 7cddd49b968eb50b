CREATE TABLE IF NOT EXISTS day_verdicts
(
    day Date COMMENT 'The UTC day of the round',
    build UInt64,
    url String COMMENT 'The endpoint' CODEC(ZSTD(1)),
    host String CODEC(ZSTD(1)),
    provider String CODEC(ZSTD(1)),
    passed_rounds Array(DateTime('UTC')) CODEC(ZSTD(1)),
    failed_rounds Array(DateTime('UTC')) CODEC(ZSTD(1)),
    unmeasured_rounds Array(DateTime('UTC')) CODEC(ZSTD(1)),
    planned UInt32 DEFAULT passed + failed + length(unmeasured_rounds),
    passed UInt32 DEFAULT length(passed_rounds),
    failed UInt32 DEFAULT length(failed_rounds),
    raw_passed UInt32,
    raw_failed UInt32,
    first_passed UInt32,
    first_failed UInt32
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY url
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS verdicts
(
    day Date,
    url String,
    round DateTime('UTC') COMMENT 'The start of the round',
    verdict String COMMENT 'pass, fail or unmeasured'
)
AS SELECT day, url, round, multiIf(n <= passed, 'pass', n <= passed + failed, 'fail', 'unmeasured') AS verdict
FROM day_verdicts
ARRAY JOIN arrayConcat(passed_rounds, failed_rounds, unmeasured_rounds) AS round, range(1, planned + 1) AS n
WHERE build IN current_builds;

CREATE VIEW IF NOT EXISTS uptime_daily
(
    day Date COMMENT 'The UTC day',
    url String,
    planned UInt32 COMMENT 'Rounds of that day in which the endpoint was planned',
    passed UInt32 COMMENT 'Those with the verdict pass',
    failed UInt32 COMMENT 'Those with the verdict fail'
)
AS SELECT day, url, planned, passed, failed FROM day_verdicts WHERE build IN current_builds;

CREATE TABLE IF NOT EXISTS day_uptime
(
    day Date COMMENT 'The last of the 30 UTC days',
    build UInt64,
    url String COMMENT 'The endpoint' CODEC(ZSTD(1)),
    planned UInt32 COMMENT 'Rounds in which the endpoint was planned',
    passed UInt32 COMMENT 'Rounds with the verdict pass',
    failed UInt32 COMMENT 'Rounds with the verdict fail',
    uptime Nullable(Float64) COMMENT 'passed / (passed + failed); null with neither',
    raw_uptime Nullable(Float64) COMMENT 'Uptime with nothing discounted',
    first_try_uptime Nullable(Float64) COMMENT 'Uptime without confirmations',
    coverage Float64 COMMENT '(passed + failed) / planned',
    days_observed UInt8 COMMENT 'Days with a pass or a fail',
    band LowCardinality(Nullable(String)) COMMENT '99.9+, 95-99.9 or under-95; null with no pass or fail',
    provisional Bool COMMENT 'Whether the band rests on fewer than 7 days',
    gated Bool COMMENT 'Whether the latest counted check that passed was gated'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY url
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS uptime_30d AS SELECT * EXCEPT build FROM day_uptime WHERE build IN current_builds;

CREATE TABLE IF NOT EXISTS day_bands
(
    day Date COMMENT 'The last of the 30 UTC days',
    build UInt64,
    band String COMMENT '99.9+, 95-99.9 or under-95',
    endpoints UInt32 COMMENT 'Endpoints in the band',
    provisional UInt32 COMMENT 'Those of them observed on fewer than 7 days',
    gated UInt32 COMMENT 'Those of them that are gated',
    listings UInt32 COMMENT 'Listings whose best endpoint is in the band',
    share Nullable(Float64) COMMENT 'endpoints / endpoint_total',
    listing_share Nullable(Float64) COMMENT 'listings / listing_total',
    endpoint_total UInt32 COMMENT 'Endpoints that have a band',
    listing_total UInt32 COMMENT 'Listings that have a band'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY band
SETTINGS old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS uptime_bands AS SELECT * EXCEPT build FROM day_bands WHERE build IN current_builds;

-- The outages that touch a day, as they stood at its end. An open row of one fail is not yet an outage.
CREATE TABLE IF NOT EXISTS day_outages
(
    day Date,
    build UInt64,
    url String COMMENT 'The endpoint' CODEC(ZSTD(1)),
    started_at DateTime('UTC') COMMENT 'The first of the failed rounds',
    ended_at Nullable(DateTime('UTC')) COMMENT 'The next round that passed; null while the outage lasts',
    reason LowCardinality(String) COMMENT 'Why the first round failed',
    failed_rounds UInt32 COMMENT 'The number of fail verdicts in it'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, started_at)
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS outages AS
SELECT url, started_at, max(ended_at) AS ended_at, any(reason) AS reason, max(o.failed_rounds) AS failed_rounds
FROM day_outages AS o
WHERE build IN current_builds AND o.failed_rounds >= 2
GROUP BY url, started_at;

CREATE TABLE IF NOT EXISTS day_incidents
(
    day Date,
    build UInt64,
    provider String COMMENT 'The provider, most of whose working endpoints failed together',
    started_at DateTime('UTC') COMMENT 'The first round in which they did',
    ended_at Nullable(DateTime('UTC')) COMMENT 'The next round in which half passed; null while the incident lasts',
    endpoints UInt32 COMMENT 'The most endpoints that failed in one round',
    failed_rounds UInt32 COMMENT 'The number of rounds in which the provider was down'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (provider, started_at)
SETTINGS old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS incidents AS
SELECT provider, started_at, max(ended_at) AS ended_at, max(endpoints) AS endpoints, max(failed_rounds) AS failed_rounds
FROM day_incidents
WHERE build IN current_builds
GROUP BY provider, started_at;

-- The row with an empty url is the region's total.
CREATE TABLE IF NOT EXISTS day_latency
(
    day Date COMMENT 'The UTC day',
    build UInt64,
    url String COMMENT 'The endpoint' CODEC(ZSTD(1)),
    region LowCardinality(String) COMMENT 'Where the checks were made from',
    measured UInt32 COMMENT 'Counted first checks that passed or failed',
    passed UInt32 COMMENT 'Those that passed',
    reachability Float64 COMMENT 'passed / measured' CODEC(ZSTD(1)),
    p50_ms Nullable(UInt32) COMMENT 'The median time for a whole check, among those that passed',
    p95_ms Nullable(UInt32) COMMENT 'Its 95th percentile',
    p99_ms Nullable(UInt32) COMMENT 'Its 99th percentile'
)
ENGINE = MergeTree
PARTITION BY (day, build)
ORDER BY (url, region)
SETTINGS index_granularity = 1024, old_parts_lifetime = 10;

CREATE VIEW IF NOT EXISTS endpoint_latency AS
SELECT * EXCEPT build FROM day_latency WHERE build IN current_builds AND url != '';

CREATE VIEW IF NOT EXISTS region_latency AS
SELECT * EXCEPT (build, url) FROM day_latency WHERE build IN current_builds AND url = '';
