-- Finds outages by cutting each endpoint's history into runs. A run is some failures, and then the passes and
-- retirements before the next failure, of which the earliest ends the outage. An entry is (round, retired, fails,
-- time), where the time is the round's start, or when a watched server's pass was answered. A run of failures
-- that was still open on the last day with rounds comes first, as one entry with all its rounds.
INSERT INTO day_outages (day, build, url, started_at, ended_at, retired, failed_rounds, reasons, reason, causes)
WITH
    still_open AS (SELECT * FROM day_outages WHERE build = {carried:UInt64} AND ended_at IS NULL),
    judged AS (
        SELECT * FROM day_verdicts
        WHERE build = {build:UInt64} AND (failed > 0 OR url IN (SELECT url FROM still_open))
    ),
    -- When a list of servers moves, its new source lists the endpoints within moments, so a short gap is no
    -- retirement.
    retirements AS (
        SELECT url, groupArray((added_at, retired_at)) AS spans, arrayFilter(
            at -> toDate(at) <= {day:Date} AND NOT arrayExists(span -> span.1 <= at + 5 AND ifNull(span.2 > at, true), spans),
            groupArrayIf(assumeNotNull(retired_at), retired_at IS NOT NULL)
        ) AS times
        FROM ($listed_spans)
        WHERE url IN (SELECT url FROM judged) OR url IN (SELECT url FROM still_open)
        GROUP BY url
    ),
    runs AS (
        SELECT
            url, arrayFilter(entry -> entry.3 > 0, run) AS failing,
            run[1].1 AS started_at,
            arrayMin(arrayMap(entry -> (entry.4, entry.2), arrayFilter(entry -> entry.3 = 0, run))) AS ending,
            -- A late pass can be answered after the next failed round has begun, and outages must not overlap.
            if(run[-1].3 = 0, least(ending.1, next_start - 1), NULL) AS ended_at,
            ending.2 AS retired,
            arraySum(entry -> entry.3, run) AS fails
        FROM (
            SELECT url, arraySort(groupArrayArray(entries)) AS history,
                arraySplit((entry, before) -> entry.3 > 0 AND before = 0, history, arrayShiftRight(history.3, 1)) AS parts
            FROM (
                SELECT url, [(started_at, 0, failed_rounds, started_at)] AS entries FROM still_open
                UNION ALL
                SELECT url, arrayMap(r -> (r, 0, 1, r), failed_rounds) FROM judged
                UNION ALL
                SELECT url, [(round, 0, 0, greatest(round, answered_at))]
                FROM (SELECT url, arrayJoin(passed_rounds) AS round FROM judged) AS passes
                LEFT JOIN ($pass_times) AS timed USING (url, round)
                UNION ALL
                SELECT url, arrayMap(at -> (toDateTime(at, 'UTC'), 1, 0, toDateTime(at, 'UTC')), times) FROM retirements
            )
            GROUP BY url
        )
        ARRAY JOIN parts AS run, arrayShiftLeft(arrayMap(part -> part[1].1, parts), 1, toDateTime(4294967295, 'UTC')) AS next_start
        WHERE fails >= 2 OR ended_at IS NULL
    ),
    why AS (
        SELECT cityHash64(url) AS endpoint, started_at AS round, causes AS seen FROM still_open
        UNION ALL
        SELECT endpoint, round, [(toString(argMin(reason, attempt)), toUInt32(1), round, round)]
        FROM work_checks
        WHERE build = {build:UInt64} AND failed AND key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
        GROUP BY endpoint, round
    )
SELECT
    {day:Date}, {build:UInt64}, url, started_at, ended_at, retired, fails,
    sumMap(mapFromArrays(seen.1, seen.2)) AS all_reasons,
    arraySort((name, rounds) -> (-rounds, name), mapKeys(all_reasons), mapValues(all_reasons))[1],
    arrayZip(mapKeys(all_reasons), mapValues(all_reasons), minMap(seen.1, seen.3).2, maxMap(seen.1, seen.4).2)
FROM (
    SELECT * EXCEPT (failing, ending), cityHash64(url) AS endpoint, entry.1 AS round
    FROM runs ARRAY JOIN failing AS entry
) AS failures
JOIN why USING (endpoint, round)
GROUP BY url, started_at, ended_at, retired, fails
