-- Views for the usual questions. They are worked out when read, so they cost a round's analysis nothing.

CREATE VIEW IF NOT EXISTS endpoint_lives
(
    url String COMMENT 'An endpoint that is or was in the catalog',
    provider String COMMENT 'Its provider, by its latest listing',
    listed_on Date COMMENT 'The earliest day on which a registry published a listing of it, or it entered the catalog',
    delisted_on Nullable(Date) COMMENT 'When its last listing was retired; null while it has one',
    born_on Nullable(Date) COMMENT 'The first day with a pass',
    last_passed_on Nullable(Date) COMMENT 'The last day with a pass',
    died_on Nullable(Date) COMMENT 'The first day with a fail after that, once there are 7 such days'
)
AS SELECT url, provider, least(added_on, ifNull(published_on, added_on)) AS listed_on, delisted_on, born_on, last_passed_on, died_on
FROM (
    -- The span of a scan or of imported checks ends as it begins, and an export's open one in a day's last millisecond.
    WITH
        ifNull(retired_at > added_at, true) AS scheduled,
        ifNull(toDate(retired_at + toIntervalMillisecond(1)) > toDate(retired_at), true) AS open
    SELECT
        url, argMax(l.provider, (added_at, provider_named, l.provider)) AS provider, toDate(min(added_at)) AS added_on,
        if(max(scheduled AND open), NULL, toDate(maxIf(retired_at, scheduled))) AS delisted_on
    FROM listings AS l
    GROUP BY url
) AS listed
LEFT JOIN (SELECT url, toDate(min(first_published_at)) AS published_on FROM registry_records GROUP BY url) AS published USING url
LEFT JOIN (
    SELECT
        url, minIfOrNull(day, passed > 0) AS born_on, maxIfOrNull(day, passed > 0) AS last_passed_on,
        arrayFilter(failed_on -> ifNull(failed_on > last_passed_on, false), groupArrayIf(day, failed > 0 AND passed = 0)) AS failing,
        if(length(failing) >= 7, arrayMin(failing), NULL) AS died_on
    FROM uptime_daily
    GROUP BY url
) AS measured USING url;

CREATE VIEW IF NOT EXISTS births_and_deaths
(
    day Date COMMENT 'An analysed day',
    listed UInt64 COMMENT 'Endpoints that were first listed on it',
    delisted UInt64 COMMENT 'Endpoints that lost their last listing',
    born Nullable(UInt64) COMMENT 'Endpoints with their first pass; null on the first analysed day, when all are new',
    died UInt64 COMMENT 'Endpoints that had passed, began to fail, and have failed on 7 days without a pass since',
    listed_providers UInt64 COMMENT 'Providers of those listed',
    delisted_providers UInt64 COMMENT 'Providers of those delisted',
    born_providers Nullable(UInt64) COMMENT 'Providers of those born',
    died_providers UInt64 COMMENT 'Providers of those that died'
)
AS WITH day = (SELECT min(day) FROM analysed_days) AS is_first
SELECT
    day,
    countIf(event = 'listed') AS listed,
    countIf(event = 'delisted') AS delisted,
    if(is_first, NULL, countIf(event = 'born')) AS born,
    countIf(event = 'died') AS died,
    uniqExactIf(provider, event = 'listed') AS listed_providers,
    uniqExactIf(provider, event = 'delisted') AS delisted_providers,
    if(is_first, NULL, uniqExactIf(provider, event = 'born')) AS born_providers,
    uniqExactIf(provider, event = 'died') AS died_providers
FROM analysed_days
LEFT JOIN (
    SELECT assumeNotNull(happened_on) AS day, event, provider
    FROM endpoint_lives
    ARRAY JOIN [listed_on, delisted_on, born_on, died_on] AS happened_on, ['listed', 'delisted', 'born', 'died'] AS event
    WHERE happened_on IS NOT NULL
) AS events USING day
GROUP BY day;

CREATE VIEW IF NOT EXISTS survival
(
    month Date COMMENT 'The first day of the month of listing',
    endpoints UInt64 COMMENT 'Endpoints that were first listed in it',
    alive UInt64 COMMENT 'Those still listed, and up or gated in the latest census',
    failing UInt64 COMMENT 'Those still listed, and degraded or down',
    delisted UInt64 COMMENT 'Those that no source lists any more',
    unmeasured UInt64 COMMENT 'The rest',
    share Nullable(Float64) COMMENT 'alive / (endpoints - unmeasured)',
    alive_providers UInt64 COMMENT 'Providers of those alive',
    provider_total UInt64 COMMENT 'Providers of those alive, failing or delisted',
    provider_share Nullable(Float64) COMMENT 'alive_providers / provider_total'
)
AS WITH multiIf(
    delisted_on IS NOT NULL, 'delisted', outcome IN ('up', 'gated'), 'alive', outcome IN ('degraded', 'down'), 'failing', 'unmeasured'
) AS state
SELECT
    toStartOfMonth(listed_on) AS month,
    count() AS endpoints,
    countIf(state = 'alive') AS alive,
    countIf(state = 'failing') AS failing,
    countIf(state = 'delisted') AS delisted,
    countIf(state = 'unmeasured') AS unmeasured,
    alive / nullIf(endpoints - unmeasured, 0) AS share,
    uniqExactIf(provider, state = 'alive') AS alive_providers,
    uniqExactIf(provider, state != 'unmeasured') AS provider_total,
    alive_providers / nullIf(provider_total, 0) AS provider_share
FROM endpoint_lives
LEFT JOIN (SELECT url, outcome FROM census_endpoints WHERE day = (SELECT max(day) FROM analysed_days)) AS latest USING url
GROUP BY month;

-- One provider's endpoints fail together, and one endpoint's rounds too. So the sample's size is counted in providers.
CREATE VIEW IF NOT EXISTS uptime_by
(
    day Date COMMENT 'The last of the 30 UTC days',
    dimension String COMMENT 'platform, sdk or protocol_version',
    value String COMMENT 'As in that day''s census; unknown where it was not learned',
    endpoints UInt64 COMMENT 'Endpoints with the value and with an uptime',
    providers UInt64 COMMENT 'Their providers',
    uptime Float64 COMMENT 'The mean uptime of those endpoints',
    uptime_low Float64 COMMENT 'The lower end of its 95% Wilson interval, by the effective number of providers',
    uptime_high Float64 COMMENT 'Its upper end',
    provider_uptime Float64 COMMENT 'The mean over providers of the mean of their endpoints',
    provider_uptime_low Float64 COMMENT 'The lower end of its 95% Wilson interval, by the number of providers',
    provider_uptime_high Float64 COMMENT 'Its upper end'
)
AS WITH
    (share, size, side) -> greatest(0, least(1,
        (share * size + 1.9208 + side * 1.96 * sqrt(greatest(0, size * share * (1 - share)) + 0.9604)) / (size + 3.8416)
    )) AS wilson,
    endpoints * endpoints / sum(own * own) AS effective
SELECT
    day, dimension, value, sum(own) AS endpoints, count() AS providers,
    sum(own * mean) / endpoints AS uptime,
    wilson(uptime, effective, -1) AS uptime_low,
    wilson(uptime, effective, 1) AS uptime_high,
    avg(mean) AS provider_uptime,
    wilson(provider_uptime, providers, -1) AS provider_uptime_low,
    wilson(provider_uptime, providers, 1) AS provider_uptime_high
FROM (
    SELECT day, dimension, ifNull(label, 'unknown') AS value, count() AS own, avg(assumeNotNull(u.uptime)) AS mean
    FROM census_endpoints AS c
    JOIN uptime_30d AS u USING (day, url)
    ARRAY JOIN ['platform', 'sdk', 'protocol_version'] AS dimension, [platform, sdk, protocol_version] AS label
    WHERE u.uptime IS NOT NULL
    GROUP BY day, dimension, value, provider
)
GROUP BY day, dimension, value;

CREATE VIEW IF NOT EXISTS transports
(
    url String COMMENT 'An endpoint of the latest census that a registry has a record of',
    provider String COMMENT 'Its provider',
    declared String COMMENT 'The transports that its listings declare, in order and joined by +',
    observed String COMMENT 'streamable-http or sse, by the newest era that it proved; else unknown',
    agrees Nullable(Bool) COMMENT 'Whether the observed one is declared; null if either is unknown'
)
AS SELECT
    url, provider, arrayStringConcat(kinds, '+') AS declared,
    multiIf(era = 'unknown', 'unknown', era = 'sse', 'sse', 'streamable-http') AS observed,
    if(observed = 'unknown' OR declared = 'unknown', NULL, has(kinds, observed)) AS agrees
FROM census_endpoints
JOIN (
    -- Of the listings that held the endpoint last, since a record outlives its listing.
    SELECT url, arraySort(groupUniqArray(transport)) AS kinds
    FROM registry_records
    WHERE replaced_at IS NULL AND (source, listing, url) IN (
        SELECT source, listing, url FROM listings
        QUALIFY rank() OVER (PARTITION BY url ORDER BY retired_at DESC NULLS FIRST) = 1
    )
    GROUP BY url
) AS records USING url
WHERE day = (SELECT max(day) FROM analysed_days);

CREATE VIEW IF NOT EXISTS endpoint_tools
(
    url String COMMENT 'An endpoint that is up or degraded in the latest census, and whose tool list is stored',
    host String COMMENT 'Its host',
    provider String COMMENT 'Its provider',
    tool_hash String COMMENT 'Its tool definitions, as a key of tool_lists',
    names Array(String) COMMENT 'The names of its tools, in order'
)
AS WITH latest AS (
    SELECT url, host, provider, assumeNotNull(c.tool_hash) AS tool_hash FROM census_endpoints AS c
    WHERE day = (SELECT max(day) FROM analysed_days) AND outcome IN ('up', 'degraded') AND c.tool_hash IS NOT NULL
)
SELECT url, host, provider, tool_hash, names
FROM latest
JOIN (
    SELECT tool_hash, any(arraySort(arrayDistinct(JSONExtract(tools, 'Array(Tuple(name String))').name))) AS names
    FROM raw_tool_lists
    WHERE tool_hash IN (SELECT tool_hash FROM latest)
    GROUP BY tool_hash
) AS lists USING tool_hash
SETTINGS max_block_size = 256;

CREATE VIEW IF NOT EXISTS clones
(
    alike_in String COMMENT 'definitions for the very same tool list, names for the same tool names',
    names Array(String) COMMENT 'The names of the tools',
    tool_hashes Array(String) COMMENT 'The tool lists in the group',
    endpoints UInt64 COMMENT 'Endpoints in the group: two or more',
    hosts UInt64 COMMENT 'Their hosts',
    providers UInt64 COMMENT 'Their providers',
    urls Array(String) COMMENT 'The endpoints, in order'
)
AS SELECT
    alike_in, names, arraySort(groupUniqArray(tool_hash)) AS tool_hashes,
    count() AS endpoints, uniqExact(host) AS hosts, uniqExact(provider) AS providers, arraySort(groupArray(url)) AS urls
FROM endpoint_tools
ARRAY JOIN ['definitions', 'names'] AS alike_in
WHERE notEmpty(names)
GROUP BY alike_in, names, if(alike_in = 'names', '', tool_hash)
HAVING endpoints > 1;

CREATE VIEW IF NOT EXISTS tool_names
(
    name String COMMENT 'The name of a tool',
    endpoints UInt64 COMMENT 'Endpoints of endpoint_tools that have it',
    hosts UInt64 COMMENT 'Their hosts',
    providers UInt64 COMMENT 'Their providers',
    tool_lists UInt64 COMMENT 'The different tool lists that it is in'
)
AS SELECT name, count() AS endpoints, uniqExact(host) AS hosts, uniqExact(provider) AS providers, uniqExact(tool_hash) AS tool_lists
FROM endpoint_tools
ARRAY JOIN names AS name
GROUP BY name;
