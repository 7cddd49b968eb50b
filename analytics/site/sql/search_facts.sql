-- What the search filters and ranks by. The columns after `url` are the fields of Facts in order.
-- A server that let the operator's credentials in looks open, but is not known to be.
WITH logged_in_urls AS (SELECT DISTINCT url FROM raw_checks WHERE toDate(round) >= (SELECT max(day) - 7 FROM day_builds) AND logged_in)
SELECT
    url, ifNull(tool_hash, ''), tool_count, toBool(ifNull(auth_kind, '') = 'none' AND url NOT IN logged_in_urls),
    arrayFilter(code -> has({codes:Array(String)}, code), findings)
FROM day_census_endpoints WHERE build = {latest:UInt64}
