-- Finds each round in which a server began or stopped asking for a login, or changed its kind of login. Only
-- passes that count are used. A routine check cannot tell some kinds apart, so `unknown` is a change only
-- from or to `none`. What the previous 30 days saw is added as two checks at time zero.
WITH
    seen AS (
        SELECT * FROM (
            SELECT endpoint, round, attempt, access AS kind FROM work_checks WHERE build = {build:UInt64}
            UNION ALL
            SELECT endpoint, toDateTime(n, 'UTC'), 0, toLowCardinality(word) FROM work_earlier
            ARRAY JOIN [0, 1] AS n, [known_access, access] AS word
            WHERE build = {build:UInt64}
        )
        WHERE kind != ''
    ),
    varying AS (
        SELECT endpoint FROM seen GROUP BY endpoint
        HAVING minIf(cityHash64(kind), kind != 'unknown') != maxIf(cityHash64(kind), kind != 'unknown')
            OR (max(kind = 'none') AND max(kind = 'unknown'))
    )
SELECT url, round, if(last = 'unknown' AND last_known NOT IN ('', 'none'), last_known, last) AS before, kind
FROM (
    SELECT endpoint, round, kind, anyLast(kind) OVER earlier AS last, anyLastIf(kind, kind != 'unknown') OVER earlier AS last_known
    FROM (
        SELECT endpoint, round, argMax(seen.kind, attempt) AS kind FROM seen
        WHERE endpoint IN varying
            AND cityHash64(endpoint, round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
        GROUP BY endpoint, round
    )
    WINDOW earlier AS (PARTITION BY endpoint ORDER BY round ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
) AS compared
JOIN (SELECT endpoint, url FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
WHERE toDate(round) = {day:Date} AND before NOT IN ('', kind) AND (has([before, kind], 'none') OR NOT has([before, kind], 'unknown'))
