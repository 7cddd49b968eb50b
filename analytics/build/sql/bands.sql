-- Counts the endpoints, listings, hosts and providers in each band (range of uptime). A listing has the band
-- of its best endpoint. Only the latest links between listings and endpoints are used, so a listing that has
-- moved is judged by its new URL. An imported listing gives way to this store's own, or a list would count
-- twice on the day of the import. A host or a provider counts in every band in which it has an endpoint.
INSERT INTO day_bands (
    day, build, band, endpoints, provisional, gated, login_broken, never_passed, listings, share, listing_share,
    endpoint_total, listing_total, hosts, providers, host_total, provider_total
)
WITH
    ['99.9+', '95-99.9', 'under-95'] AS names,
    banded AS (SELECT url, indexOf(names, assumeNotNull(band)) AS rank, provisional, gated, passed FROM day_uptime WHERE build = {build:UInt64} AND band IS NOT NULL),
    broken AS (SELECT url FROM day_census_endpoints WHERE build = {build:UInt64} AND notEmpty(login_failing_clients)),
    planned AS (SELECT url, host, provider FROM day_verdicts WHERE build = {build:UInt64}),
    places AS (
        SELECT * FROM planned
        UNION ALL
        SELECT url, argMax(host, day), argMax(provider, day) FROM day_verdicts
        WHERE build IN {month:Array(UInt64)} AND url IN (SELECT url FROM banded WHERE url NOT IN (SELECT url FROM planned))
        GROUP BY url
    ),
    spans AS (
        SELECT source, listing, url, retired_at = added_at AS history,
            if(retired_at IS NULL OR toDate(retired_at) >= {day:Date}, {day:Date}, toDate(assumeNotNull(retired_at))) AS held_on
        FROM listings
        WHERE toDate(added_at) <= {day:Date}
    ),
    held AS (
        SELECT source, listing, url, (held_on, NOT ifNull(history, false), NOT startsWith(source, 'import:')) AS recency
        FROM spans
        QUALIFY recency = max(recency) OVER (PARTITION BY url)
    ),
    best AS (
        SELECT argMax(rank, (recency, -rank)) AS rank FROM held JOIN banded USING url GROUP BY source, listing
    )
SELECT
    {day:Date}, {build:UInt64}, names[rank],
    sum(is_endpoint) AS endpoints, sum(is_provisional), sum(is_gated), sum(is_broken), sum(is_dead), sum(is_listing) AS listings,
    endpoints / nullIf(sum(endpoints) OVER (), 0),
    listings / nullIf(sum(listings) OVER (), 0),
    sum(endpoints) OVER (),
    sum(listings) OVER (),
    uniqExact(site),
    uniqExact(owner),
    uniqExactMerge(uniqExactState(site)) OVER (),
    uniqExactMerge(uniqExactState(owner)) OVER ()
FROM (
    SELECT
        rank, 1 AS is_endpoint, toUInt8(provisional) AS is_provisional, toUInt8(gated) AS is_gated,
        toUInt8(gated AND url IN broken) AS is_broken, toUInt8(passed = 0) AS is_dead,
        0 AS is_listing, toNullable(cityHash64(host)) AS site, toNullable(cityHash64(provider)) AS owner
    FROM banded LEFT JOIN places USING url
    UNION ALL
    SELECT rank, 0, 0, 0, 0, 0, 1, NULL, NULL FROM best
    UNION ALL
    SELECT arrayJoin(arrayEnumerate(names)), 0, 0, 0, 0, 0, 0, NULL, NULL
)
GROUP BY rank
