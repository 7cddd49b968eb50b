-- Each round from the day `first` on in which something was tried, with all of its regions taken together.
-- A round is `unreachable` if every region's checks were discounted, so that Muster cannot tell whose fault the failures are.
-- A region that the operator discounted is left out, because the operator knows whose fault it was.
-- So is one that measured none of its first checks. A region without any planned made further tries, which count.
SELECT
    round,
    toBool(min(discounted)) AS unreachable,
    arraySort(groupArray(toString(region))) AS regions,
    argMin(toString(r.cause), region) AS cause,
    sum(planned) AS servers,
    -- A portal's reply may read as a pass. `reasons` counts those replies too.
    sum(least(measured - failed, planned - arraySum(mapValues(reasons)))) AS reached,
    sum(r.providers) AS providers, sum(r.dropouts) AS dropouts, sum(r.unwitnessed) AS unwitnessed
FROM rounds AS r
WHERE day >= {first:Date} AND (measured > 0 OR discounted OR planned = 0) AND r.cause != 'operator'
GROUP BY round
-- A round in which nothing passed and much went unmeasured says neither that the trouble goes on nor that it has ended.
HAVING max(discounted) OR reached > 0 OR (sum(measured) > 0 AND sum(measured) >= 0.9 * servers)
ORDER BY round
