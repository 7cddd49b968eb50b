-- Each round from the day `first` on in which something was tried, with all of its regions taken together.
-- A round is `unreachable` if every region's checks were discounted, so that Muster cannot tell whose fault the failures are.
-- A region that the operator discounted is left out, because the operator knows whose fault it was.
-- So is one that measured none of its first checks. A region without any planned made further tries, which count.
-- A region that passed servers which are down says nothing about what can be reached, so it is left out unless no other region remains.
-- A preview's round is taken only once it has closed, because the checks that fail at once are the first to arrive.
WITH previewed AS (
    SELECT round FROM plans WHERE round >= toDateTime({first:Date}, 'UTC') AND closes_at <= now64()
        AND round NOT IN (SELECT round FROM rounds WHERE day >= {first:Date})
)
SELECT
    round, any(every) AS every,
    toBool(min(discounted)) AS unreachable,
    arraySort(groupArray(toString(region))) AS regions,
    argMin(toString(r.cause), region) AS cause,
    sum(planned) AS servers,
    -- A portal's reply may read as a pass. `reasons` counts those replies too.
    sumIf(least(measured - failed, planned - arraySum(mapValues(reasons))), r.cause != 'false_passes') AS reached,
    sum(r.providers) AS providers, sum(r.dropouts) AS dropouts, sum(r.unwitnessed) AS unwitnessed
FROM (
    SELECT *, min(cause = 'false_passes') OVER (PARTITION BY round) AS all_false
    FROM day_rounds
    WHERE (build IN current_builds OR (build = {preview:UInt64} AND round IN previewed))
        AND day >= {first:Date} AND (measured > 0 OR discounted OR planned = 0) AND cause != 'operator'
) AS r
WHERE r.cause != 'false_passes' OR all_false
GROUP BY round
-- A round in which nothing passed and much went unmeasured says neither that the trouble goes on nor that it has ended.
HAVING max(discounted) OR reached > 0 OR (sum(measured) > 0 AND sum(measured) >= 0.9 * servers)
ORDER BY round
