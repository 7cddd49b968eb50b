ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS witnessed Bool
        COMMENT 'Whether, as it met silence, the resolver or the control URL showed that our own path worked' CODEC(ZSTD(3)),
    COMMENT COLUMN attempt 'Numbers the checks of an endpoint in a round, from 1';
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

-- Only an import wrote a plan that closed as it began.
ALTER TABLE raw_plans ADD COLUMN IF NOT EXISTS tries UInt8 DEFAULT if(closes_at = round, 1, 2)
    COMMENT 'The most failures that a fail can take: 3, or 2 in a round planned by method 1, or 1 in an imported one';
CREATE OR REPLACE VIEW plans AS SELECT * EXCEPT sequence FROM raw_plans FINAL;

ALTER TABLE work_checks
    ADD COLUMN IF NOT EXISTS silent Bool,
    ADD COLUMN IF NOT EXISTS witnessed Bool,
    ADD COLUMN IF NOT EXISTS plain_reply UInt32,
    ADD COLUMN IF NOT EXISTS platform LowCardinality(String);
ALTER TABLE work_uncounted
    ADD COLUMN IF NOT EXISTS endpoint UInt64,
    ADD COLUMN IF NOT EXISTS round DateTime('UTC'),
    ADD COLUMN IF NOT EXISTS attempt UInt8;
ALTER TABLE work_uncounted MODIFY COLUMN key DEFAULT cityHash64(endpoint, round, attempt);

ALTER TABLE day_rounds
    ADD COLUMN IF NOT EXISTS threshold Nullable(Float64) COMMENT 'The fewest dropouts that would stand out; null under method 1',
    ADD COLUMN IF NOT EXISTS unwitnessed UInt32 COMMENT 'Checks that met silence while nothing showed that our own path worked',
    COMMENT COLUMN cause 'Why it is discounted: region, fleet, portal, no_witness or operator; empty if it counts',
    COMMENT COLUMN dropouts 'Those of them with more than half of such checks failing in silence',
    COMMENT COLUMN expected 'The dropouts expected from the region''s last 96 counted rounds';
CREATE OR REPLACE VIEW rounds AS SELECT * EXCEPT build FROM day_rounds WHERE build IN current_builds;

ALTER TABLE day_uptime
    ADD COLUMN IF NOT EXISTS uptime_low Nullable(Float64)
        DEFAULT if(uptime = 0, 0, (passed + 1.9208 - 1.96 * sqrt(uptime * failed + 0.9604)) / (passed + failed + 3.8416))
        COMMENT 'The lower end of the 95% Wilson interval of uptime',
    ADD COLUMN IF NOT EXISTS uptime_high Nullable(Float64)
        DEFAULT if(uptime = 1, 1, (passed + 1.9208 + 1.96 * sqrt(uptime * failed + 0.9604)) / (passed + failed + 3.8416))
        COMMENT 'Its upper end',
    COMMENT COLUMN provisional 'Whether the band rests on fewer than 7 days or, for 99.9+, fewer than 1,000 verdicts';
CREATE OR REPLACE VIEW uptime_30d AS SELECT * EXCEPT build FROM day_uptime WHERE build IN current_builds;

ALTER TABLE day_bands
    ADD COLUMN IF NOT EXISTS never_passed Nullable(UInt32) COMMENT 'Those of them without a pass in the 30 days; null under method 1',
    COMMENT COLUMN provisional 'Those of them whose band is provisional';
CREATE OR REPLACE VIEW uptime_bands AS SELECT * EXCEPT build FROM day_bands WHERE build IN current_builds;

ALTER TABLE day_outages
    ADD COLUMN IF NOT EXISTS reasons Map(String, UInt32) DEFAULT map(toString(reason), failed_rounds)
        COMMENT 'Its failed rounds by reason',
    ADD COLUMN IF NOT EXISTS retired Bool COMMENT 'Whether it ended because the endpoint left the catalog',
    COMMENT COLUMN reason 'The reason of most of its rounds',
    COMMENT COLUMN ended_at 'The next round that passed, or when the endpoint was retired; null while the outage lasts';
CREATE OR REPLACE VIEW outages AS
SELECT
    url, started_at, max(ended_at) AS ended_at, argMax(reason, day) AS reason, max(o.failed_rounds) AS failed_rounds,
    argMax(reasons, day) AS reasons, max(retired) AS retired
FROM day_outages AS o
WHERE build IN current_builds AND o.failed_rounds >= 2
GROUP BY url, started_at;

-- Materialized, so that migration 15, whose insert names no columns, can still run again.
ALTER TABLE day_histories ADD COLUMN IF NOT EXISTS retired_in Array(DateTime('UTC')) MATERIALIZED []
    COMMENT 'The starts of the outages that ended by retirement';

ALTER TABLE day_incidents
    ADD COLUMN IF NOT EXISTS platform String COMMENT 'The platform, if many providers on it failed together',
    ADD COLUMN IF NOT EXISTS reason String COMMENT 'The reason, if many providers failed for it together on no one platform',
    ADD COLUMN IF NOT EXISTS providers UInt32 DEFAULT 1 COMMENT 'The most providers that failed in one round',
    COMMENT COLUMN provider 'The provider, if most of its working endpoints failed together',
    COMMENT COLUMN ended_at 'The next round in which it was over; null while the incident lasts',
    COMMENT COLUMN failed_rounds 'The number of rounds in which it held';
CREATE OR REPLACE VIEW incidents AS
SELECT
    provider, started_at, max(ended_at) AS ended_at, max(endpoints) AS endpoints, max(failed_rounds) AS failed_rounds,
    platform, reason, max(providers) AS providers
FROM day_incidents
WHERE build IN current_builds
GROUP BY provider, platform, reason, started_at;
