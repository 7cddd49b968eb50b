-- For DuckDB: gives this export the views that Muster's own store has.
-- Run it in the export's folder, or first say where that is:  SET VARIABLE export = 'path or URL';
SET TimeZone = 'UTC';
SET VARIABLE export = coalesce(getvariable('export'), '.');
SET VARIABLE days = (SELECT days FROM read_json(getvariable('export') || '/index.json'));

-- One table of every day in the index. of_day says which day's file a row is from.
CREATE OR REPLACE MACRO files(name) AS TABLE
SELECT * EXCLUDE (filename), regexp_extract(filename, '(\d{4}-\d\d-\d\d).r\d+.\w+\.parquet$', 1)::DATE AS of_day
FROM read_parquet(
    [
        getvariable('export') || '/' || entry['path'] || '/' || name || '.parquet' FOR entry IN getvariable('days')
        -- A day without a data ID is from an earlier release, and lacks two tables until it is revised.
        IF name NOT IN ('verdicts', 'endpoint_latency') OR (to_json(entry) ->> 'data_id') IS NOT NULL
    ],
    filename = true, union_by_name = true
);

-- Under ClickHouse's names, so that most queries run in both.
CREATE OR REPLACE MACRO uniqExact(x) AS count(DISTINCT x);
CREATE OR REPLACE MACRO sumIf(x, condition) AS coalesce(sum(x) FILTER (condition), 0);
CREATE OR REPLACE MACRO toMonday(day) AS date_trunc('week', day)::DATE;

CREATE OR REPLACE VIEW analysed_days AS SELECT entry.day::DATE AS day FROM unnest(getvariable('days')) AS listed(entry);
CREATE OR REPLACE VIEW uptime_30d AS SELECT * EXCLUDE (of_day) FROM files('uptime');
CREATE OR REPLACE VIEW uptime_daily AS SELECT * EXCLUDE (of_day) FROM files('uptime_daily');
CREATE OR REPLACE VIEW verdicts AS SELECT * EXCLUDE (of_day) FROM files('verdicts');
CREATE OR REPLACE VIEW uptime_bands AS SELECT * EXCLUDE (of_day) FROM files('bands');
CREATE OR REPLACE VIEW census AS SELECT * EXCLUDE (of_day) FROM files('census');
CREATE OR REPLACE VIEW census_endpoints AS SELECT * EXCLUDE (of_day) FROM files('census_endpoints');
CREATE OR REPLACE VIEW era_moves AS SELECT * EXCLUDE (of_day) FROM files('era_moves');
CREATE OR REPLACE VIEW tool_changes AS SELECT * EXCLUDE (of_day) FROM files('tool_changes');
CREATE OR REPLACE VIEW tool_lists AS SELECT * EXCLUDE (of_day) FROM files('tool_lists');
CREATE OR REPLACE VIEW endpoint_latency AS SELECT * EXCLUDE (of_day) FROM files('endpoint_latency');
CREATE OR REPLACE VIEW region_latency AS SELECT * EXCLUDE (of_day) FROM files('region_latency');
CREATE OR REPLACE VIEW rounds AS SELECT * EXCLUDE (of_day) REPLACE (reasons::JSON::MAP(VARCHAR, BIGINT) AS reasons) FROM files('rounds');

-- Something that lasts several days is in each day's file, and the latest day's row is used.
CREATE OR REPLACE VIEW outages AS
SELECT * EXCLUDE (of_day) REPLACE (reasons::JSON::MAP(VARCHAR, BIGINT) AS reasons) FROM files('outages')
QUALIFY of_day = max(of_day) OVER (PARTITION BY url, started_at);

CREATE OR REPLACE VIEW incidents AS
SELECT * EXCLUDE (of_day) FROM files('incidents')
QUALIFY of_day = max(of_day) OVER (PARTITION BY provider, platform, reason, started_at);

CREATE OR REPLACE VIEW listings AS
SELECT * EXCLUDE (of_day) FROM files('listings')
QUALIFY of_day = max(of_day) OVER (PARTITION BY source, listing, url, added_at);

CREATE OR REPLACE VIEW registry_records AS
SELECT * EXCLUDE (of_day) FROM files('registry_records')
QUALIFY of_day = max(of_day) OVER (PARTITION BY source, listing, url, seen_at);

-- The remaining views are derived from the views above.
CREATE OR REPLACE VIEW endpoint_lives AS
WITH
    -- The span of a scan or of imported checks ends as it begins, and an export's open one in a day's last millisecond.
    spans AS (
        SELECT
            *, coalesce(retired_at > added_at, true) AS scheduled,
            coalesce((retired_at + INTERVAL 1 MILLISECOND)::DATE > retired_at::DATE, true) AS still_open
        FROM listings
    ),
    listed AS (
        SELECT
            url, last(provider ORDER BY added_at, provider_named, provider) AS provider, min(added_at)::DATE AS added_on,
            if(bool_or(scheduled AND still_open), NULL, (max(retired_at) FILTER (scheduled))::DATE) AS delisted_on
        FROM spans GROUP BY url
    ),
    published AS (SELECT url, min(first_published_at)::DATE AS published_on FROM registry_records GROUP BY url),
    passing AS (SELECT url, min(day) AS born_on, max(day) AS last_passed_on FROM uptime_daily WHERE passed > 0 GROUP BY url),
    dead AS (
        SELECT url, min(day) AS died_on FROM uptime_daily JOIN passing USING (url)
        WHERE failed > 0 AND day > last_passed_on GROUP BY url HAVING count() >= 7
    )
SELECT url, provider, least(added_on, published_on) AS listed_on, delisted_on, born_on, last_passed_on, died_on
FROM listed LEFT JOIN published USING (url) LEFT JOIN passing USING (url) LEFT JOIN dead USING (url);

CREATE OR REPLACE VIEW births_and_deaths AS
WITH
    events AS (
        SELECT provider, unnest([listed_on, delisted_on, born_on, died_on]) AS day, unnest(['listed', 'delisted', 'born', 'died']) AS event
        FROM endpoint_lives
    ),
    days AS (
        SELECT
            day,
            had_rounds AND day > min(day) OVER () AS births_known,
            births_known AND count() FILTER (had_rounds) OVER (ORDER BY day DESC) >= 7 AS deaths_known
        FROM (SELECT day, day IN (SELECT day FROM rounds) AS had_rounds FROM analysed_days)
    )
SELECT
    day,
    count() FILTER (event = 'listed') AS listed,
    count() FILTER (event = 'delisted') AS delisted,
    if(births_known, count() FILTER (event = 'born'), NULL) AS born,
    if(deaths_known, count() FILTER (event = 'died'), NULL) AS died,
    count(DISTINCT provider) FILTER (event = 'listed') AS listed_providers,
    count(DISTINCT provider) FILTER (event = 'delisted') AS delisted_providers,
    if(births_known, count(DISTINCT provider) FILTER (event = 'born'), NULL) AS born_providers,
    if(deaths_known, count(DISTINCT provider) FILTER (event = 'died'), NULL) AS died_providers
FROM days LEFT JOIN events USING (day)
GROUP BY day, births_known, deaths_known;

CREATE OR REPLACE VIEW latest_census AS FROM census_endpoints WHERE day = (SELECT max(day) FROM analysed_days);

-- Endpoints that left a registry before its first sync were never seen, so the survival of their months is unknown.
CREATE OR REPLACE VIEW survival AS
WITH states AS (
    SELECT listed_on, listed_on < (SELECT min(seen_at)::DATE FROM registry_records) AS before_first_sync, l.provider, CASE
        WHEN delisted_on IS NOT NULL THEN 'delisted'
        WHEN outcome IN ('up', 'gated') THEN 'alive'
        WHEN outcome IN ('degraded', 'down') THEN 'failing'
        ELSE 'unmeasured' END AS state
    FROM endpoint_lives AS l LEFT JOIN latest_census USING (url)
)
SELECT
    date_trunc('month', listed_on)::DATE AS month,
    count() AS endpoints,
    count() FILTER (state = 'alive') AS alive,
    count() FILTER (state = 'failing') AS failing,
    count() FILTER (state = 'delisted') AS delisted,
    count() FILTER (state = 'unmeasured') AS unmeasured,
    if(bool_or(before_first_sync), NULL, alive / nullif(endpoints - unmeasured, 0)) AS share,
    count(DISTINCT provider) FILTER (state = 'alive') AS alive_providers,
    count(DISTINCT provider) FILTER (state != 'unmeasured') AS provider_total,
    if(bool_or(before_first_sync), NULL, alive_providers / nullif(provider_total, 0)) AS provider_share,
    alive / nullif(alive + failing, 0) AS passing_share
FROM states
GROUP BY month;

-- An end of the 95% Wilson interval. One provider's endpoints fail together, so the size is counted in providers.
-- A group that was observed on fewer than 7 days has no interval.
CREATE OR REPLACE MACRO wilson(share, size, side, days) AS if(days < 7, NULL, greatest(0, least(1,
    (share * size + 1.9208 + side * 1.96 * sqrt(greatest(0, size * share * (1 - share)) + 0.9604)) / (size + 3.8416)
)));

CREATE OR REPLACE VIEW uptime_by AS
WITH
    labelled AS (
        SELECT
            day, provider, uptime, passed, days_observed,
            unnest(['platform', 'sdk', 'protocol_version']) AS dimension, unnest([platform, sdk, protocol_version]) AS label
        FROM census_endpoints JOIN uptime_30d USING (day, url)
        WHERE uptime IS NOT NULL
    ),
    by_provider AS (
        SELECT
            day, dimension, coalesce(label, 'unknown') AS value, provider,
            count() FILTER (passed > 0) AS own, count() FILTER (passed = 0) AS dead,
            avg(uptime) FILTER (passed > 0) AS mean, max(if(passed > 0, days_observed, 0)) AS longest
        FROM labelled GROUP BY ALL
    ),
    totals AS (
        SELECT
            day, dimension, value, sum(own)::BIGINT AS endpoints, count(mean) AS providers, sum(own * mean) / sum(own) AS uptime,
            avg(mean) AS provider_uptime, sum(own) * sum(own) / sum(own * own) AS effective,
            sum(dead)::BIGINT AS never_passed, max(longest) AS days_observed
        FROM by_provider GROUP BY ALL
    )
SELECT
    day, dimension, value, endpoints, providers,
    uptime, wilson(uptime, effective, -1, days_observed) AS uptime_low, wilson(uptime, effective, 1, days_observed) AS uptime_high,
    provider_uptime, wilson(provider_uptime, providers, -1, days_observed) AS provider_uptime_low,
    wilson(provider_uptime, providers, 1, days_observed) AS provider_uptime_high,
    never_passed, days_observed
FROM totals;

CREATE OR REPLACE VIEW transports AS
WITH
    -- Of the listings that held the endpoint last, since a record outlives its listing.
    last_held AS (FROM listings QUALIFY rank() OVER (PARTITION BY url ORDER BY retired_at DESC NULLS FIRST) = 1),
    records AS (
        SELECT url, list_sort(list(DISTINCT transport)) AS kinds
        FROM registry_records SEMI JOIN last_held USING (source, listing, url)
        WHERE replaced_at IS NULL GROUP BY url
    )
SELECT
    url, provider, array_to_string(kinds, '+') AS declared,
    if(era IN ('unknown', 'sse'), era, 'streamable-http') AS observed,
    if(observed = 'unknown' OR declared = 'unknown', NULL, list_contains(kinds, observed)) AS agrees
FROM latest_census JOIN records USING (url);

CREATE OR REPLACE VIEW endpoint_tools AS
WITH named AS (
    SELECT tool_hash, list_sort(list_distinct(if(json_valid(tools), tools, '[]') ->> '$[*].name')) AS names
    FROM tool_lists SEMI JOIN latest_census USING (tool_hash)
)
SELECT url, host, provider, tool_hash, names FROM latest_census JOIN named USING (tool_hash) WHERE outcome IN ('up', 'degraded');

CREATE OR REPLACE VIEW clones AS
SELECT
    alike_in, names, list_sort(list(DISTINCT tool_hash)) AS tool_hashes,
    count() AS endpoints, count(DISTINCT host) AS hosts, count(DISTINCT provider) AS providers, list_sort(list(url)) AS urls
FROM endpoint_tools, unnest(['definitions', 'names']) AS kinds(alike_in)
WHERE names != []
GROUP BY alike_in, names, if(alike_in = 'names', '', tool_hash)
HAVING count() > 1;

CREATE OR REPLACE VIEW tool_names AS
SELECT name, count() AS endpoints, count(DISTINCT host) AS hosts, count(DISTINCT provider) AS providers, count(DISTINCT tool_hash) AS tool_lists
FROM (SELECT *, unnest(names) AS name FROM endpoint_tools)
GROUP BY name;
