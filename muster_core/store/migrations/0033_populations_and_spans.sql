-- Each share gets the population that could have shown it, and each uptime the span that it rests on.
-- The defaults describe the days that are already built, as those days were counted.
ALTER TABLE day_observations
    ADD COLUMN IF NOT EXISTS last_answer LowCardinality(String)
        DEFAULT multiIf(outcome != 'down', outcome, gated IS NULL, '', assumeNotNull(gated), 'gated', 'up'),
    ADD COLUMN IF NOT EXISTS answer_findings Array(String) DEFAULT if(outcome != 'down', findings, []);

ALTER TABLE day_census_endpoints
    ADD COLUMN IF NOT EXISTS last_answer LowCardinality(String) DEFAULT outcome
        COMMENT 'The outcome, except that an endpoint which is down keeps up, gated or degraded from that day or the 3 before',
    COMMENT COLUMN findings 'The findings of that check, of the latest that was not down, and of the latest deep check',
    COMMENT COLUMN working_clients 'The official clients that can use it; empty if last_answer is not up, or if that was not learned';
CREATE OR REPLACE VIEW census_endpoints AS SELECT * EXCEPT build FROM day_census_endpoints WHERE build IN current_builds;

ALTER TABLE day_census
    ADD COLUMN IF NOT EXISTS population LowCardinality(String)
        DEFAULT multiIf(
            dimension IN ('outcome', 'platform', 'cdn'), '',
            dimension = 'reason', 'that fail or are gated',
            dimension IN ('auth_kind', 'findings', 'ipv6'), 'up, degraded or gated',
            dimension IN ('tls_version', 'certificate_issuer', 'http2', 'certificate_expiring'), 'answering over TLS',
            dimension = 'identity_provider' OR startsWith(dimension, 'oauth_'), 'that are gated',
            'up or degraded')
        COMMENT 'Which endpoints the totals count, in words; empty for all. It differs from one finding to another',
    COMMENT COLUMN endpoint_total 'Endpoints that could have shown the value',
    COMMENT COLUMN host_total 'Hosts of those endpoints',
    COMMENT COLUMN provider_total 'Providers of those endpoints';
CREATE OR REPLACE VIEW census AS SELECT * EXCEPT build FROM day_census WHERE build IN current_builds;

-- The span is worked out when it is read, so that days whose checks have expired have one too.
CREATE OR REPLACE VIEW uptime_bands AS
SELECT day_bands.* EXCEPT build, toUInt8(arrayCount(measured -> measured BETWEEN day - 29 AND day, measured_days)) AS window_days
FROM day_bands
CROSS JOIN (SELECT groupArray(day) AS measured_days FROM analysed_days WHERE rounds > 0) AS calendar
WHERE build IN current_builds;
ALTER TABLE uptime_bands
    COMMENT COLUMN window_days 'How many of the 30 days had rounds. Fewer days hold fewer failures, so compare only equal spans';

CREATE OR REPLACE VIEW births_and_deaths
(
    day Date COMMENT 'An analysed day',
    listed UInt64 COMMENT 'Endpoints that were first listed on it',
    delisted UInt64 COMMENT 'Endpoints that lost their last listing',
    born Nullable(UInt64) COMMENT 'Endpoints with their first pass; null without rounds, and on the first analysed day, when all are new',
    died Nullable(UInt64) COMMENT 'Endpoints that had passed, began to fail, and have failed on 7 days without a pass since; null where born is, and until 6 later days have had rounds',
    listed_providers UInt64 COMMENT 'Providers of those listed',
    delisted_providers UInt64 COMMENT 'Providers of those delisted',
    born_providers Nullable(UInt64) COMMENT 'Providers of those born',
    died_providers Nullable(UInt64) COMMENT 'Providers of those that died'
)
AS SELECT
    day,
    countIf(event = 'listed') AS listed,
    countIf(event = 'delisted') AS delisted,
    if(births_known, countIf(event = 'born'), NULL) AS born,
    if(deaths_known, countIf(event = 'died'), NULL) AS died,
    uniqExactIf(provider, event = 'listed') AS listed_providers,
    uniqExactIf(provider, event = 'delisted') AS delisted_providers,
    if(births_known, uniqExactIf(provider, event = 'born'), NULL) AS born_providers,
    if(deaths_known, uniqExactIf(provider, event = 'died'), NULL) AS died_providers
FROM (
    SELECT
        day,
        rounds > 0 AND day > min(day) OVER () AS births_known,
        births_known AND countIf(rounds > 0) OVER (ORDER BY day DESC) >= 7 AS deaths_known
    FROM analysed_days
) AS days
LEFT JOIN (
    SELECT assumeNotNull(happened_on) AS day, event, provider
    FROM endpoint_lives
    ARRAY JOIN [listed_on, delisted_on, born_on, died_on] AS happened_on, ['listed', 'delisted', 'born', 'died'] AS event
    WHERE happened_on IS NOT NULL
) AS events USING day
GROUP BY day, births_known, deaths_known;

-- One provider's endpoints fail together, and one endpoint's rounds too. So the sample's size is counted in providers.
CREATE OR REPLACE VIEW uptime_by
(
    day Date COMMENT 'The last of the 30 UTC days',
    dimension String COMMENT 'platform, sdk or protocol_version',
    value String COMMENT 'As in that day''s census; unknown where it was not learned',
    endpoints UInt64 COMMENT 'Endpoints with the value and with a pass in those days',
    providers UInt64 COMMENT 'Their providers',
    uptime Nullable(Float64) COMMENT 'The mean uptime of those endpoints; null without any',
    uptime_low Nullable(Float64) COMMENT 'The lower end of its 95% Wilson interval, by the effective number of providers; null under 7 days observed',
    uptime_high Nullable(Float64) COMMENT 'Its upper end',
    provider_uptime Nullable(Float64) COMMENT 'The mean over providers of the mean of their endpoints',
    provider_uptime_low Nullable(Float64) COMMENT 'The lower end of its 95% Wilson interval, by the number of providers; null under 7 days observed',
    provider_uptime_high Nullable(Float64) COMMENT 'Its upper end',
    never_passed UInt64 COMMENT 'Endpoints with the value that only failed in those days. They are in no other column',
    days_observed UInt8 COMMENT 'The most days on which one of the endpoints in the means passed or failed'
)
AS WITH
    (share, size, side) -> if(days_observed < 7, NULL, greatest(0, least(1,
        (share * size + 1.9208 + side * 1.96 * sqrt(greatest(0, size * share * (1 - share)) + 0.9604)) / (size + 3.8416)
    ))) AS wilson,
    endpoints * endpoints / sum(own * own) AS effective
SELECT
    day, dimension, value, sum(own) AS endpoints, count(mean) AS providers,
    sum(own * mean) / endpoints AS uptime,
    wilson(uptime, effective, -1) AS uptime_low,
    wilson(uptime, effective, 1) AS uptime_high,
    avg(mean) AS provider_uptime,
    wilson(provider_uptime, providers, -1) AS provider_uptime_low,
    wilson(provider_uptime, providers, 1) AS provider_uptime_high,
    sum(dead) AS never_passed,
    max(longest) AS days_observed
FROM (
    SELECT
        day, dimension, ifNull(label, 'unknown') AS value, countIf(passed > 0) AS own, countIf(passed = 0) AS dead,
        avg(if(passed > 0, u.uptime, NULL)) AS mean, maxIf(u.days_observed, passed > 0) AS longest
    FROM census_endpoints AS c
    JOIN uptime_30d AS u USING (day, url)
    ARRAY JOIN ['platform', 'sdk', 'protocol_version'] AS dimension, [platform, sdk, protocol_version] AS label
    WHERE u.uptime IS NOT NULL
    GROUP BY day, dimension, value, provider
)
GROUP BY day, dimension, value;

-- Endpoints that left a registry before its first sync were never seen, so the survival of their months is unknown.
CREATE OR REPLACE VIEW survival
(
    month Date COMMENT 'The first day of the month of listing',
    endpoints UInt64 COMMENT 'Endpoints that were first listed in it',
    alive UInt64 COMMENT 'Those still listed, and up or gated in the latest census',
    failing UInt64 COMMENT 'Those still listed, and degraded or down',
    delisted UInt64 COMMENT 'Those that no source lists any more',
    unmeasured UInt64 COMMENT 'The rest',
    share Nullable(Float64) COMMENT 'alive / (endpoints - unmeasured); null if the month has endpoints from before the first sync',
    alive_providers UInt64 COMMENT 'Providers of those alive',
    provider_total UInt64 COMMENT 'Providers of those alive, failing or delisted',
    provider_share Nullable(Float64) COMMENT 'alive_providers / provider_total; null where share is',
    passing_share Nullable(Float64) COMMENT 'alive / (alive + failing): of those still listed, the share that passes'
)
AS WITH multiIf(
    delisted_on IS NOT NULL, 'delisted', outcome IN ('up', 'gated'), 'alive', outcome IN ('degraded', 'down'), 'failing', 'unmeasured'
) AS state,
    min(listed_on) < (SELECT toDate(min(seen_at)) FROM registry_records) AS before_first_sync
SELECT
    toStartOfMonth(listed_on) AS month,
    count() AS endpoints,
    countIf(state = 'alive') AS alive,
    countIf(state = 'failing') AS failing,
    countIf(state = 'delisted') AS delisted,
    countIf(state = 'unmeasured') AS unmeasured,
    if(before_first_sync, NULL, alive / nullIf(endpoints - unmeasured, 0)) AS share,
    uniqExactIf(provider, state = 'alive') AS alive_providers,
    uniqExactIf(provider, state != 'unmeasured') AS provider_total,
    if(before_first_sync, NULL, alive_providers / nullIf(provider_total, 0)) AS provider_share,
    alive / nullIf(alive + failing, 0) AS passing_share
FROM endpoint_lives
LEFT JOIN (SELECT url, outcome FROM census_endpoints WHERE day = (SELECT max(day) FROM analysed_days)) AS latest USING url
GROUP BY month;
