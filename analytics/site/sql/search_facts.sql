-- What the search filters and ranks by.
-- A server that let the operator's credentials in looks open, but is not known to be.
WITH logged_in_urls AS (SELECT DISTINCT url FROM raw_checks WHERE toDate(round) >= (SELECT max(day) - 7 FROM day_builds) AND logged_in)
SELECT
    url, ifNull(tool_hash, ''), tool_count, toBool(ifNull(auth_kind, '') = 'none' AND url NOT IN logged_in_urls),
    arrayFilter(code -> has({codes:Array(String)}, code), findings),
    working_clients, era, dual_era
FROM day_census_endpoints WHERE build = {latest:UInt64}
