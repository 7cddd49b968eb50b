-- Describes the last day's rounds of watched servers, open or closed, that are not in the figures yet.
-- `news` counts their checks that disagree with the figures: a failure of a server that is in no outage, a pass
-- of a server that is in one, and any check while the watched servers' rounds are being discounted.
-- `unseen` counts the checks of servers that the figures say nothing recent about, as after a start or an edited list.
-- It also counts the passes of servers that the figures show in another state, as after a single failed round.
WITH
    {now:DateTime('UTC')} AS now,
    (SELECT groupArray(build) FROM day_builds FINAL WHERE rounds > 0 AND day <= toDate(now)) AS builds,
    arrayMax(builds) AS latest,
    (
        SELECT CAST(groupArray((every, built)), 'Map(UInt32, Tuple(round UInt32, discounted Bool))') FROM (
            SELECT every, max((toUInt32(round), discounted)) AS built FROM day_rounds
            WHERE day >= toDate(now) - 1 AND has(builds, build) AND every > 0 GROUP BY every
        )
    ) AS last_built,
    (
        SELECT (arraySort(groupArray(toUInt32(round))), countIf(closes_at <= now), max(last_built[every].discounted)) FROM plans
        WHERE round BETWEEN now - INTERVAL 1 DAY AND now AND every > 0 AND round > last_built[every].round
    ) AS unbuilt,
    (SELECT groupArray(url) FROM endpoint_intervals) AS watched
SELECT
    length(watched) AS servers, latest AS carried, unbuilt.1 AS rounds, unbuilt.2 AS closed, count() AS checks,
    (
        SELECT countIf(closes_at > (SELECT max(closed_by) FROM analysed_days)) FROM plans
        WHERE round >= now - INTERVAL 2 DAY AND every = 0 AND closes_at <= now
    ) AS ordinary,
    countIf(unbuilt.3 OR if(
        url IN (SELECT url FROM day_outages WHERE build = latest AND ended_at IS NULL AND failed_rounds >= 2),
        outcome IN ('up', 'gated'),
        outcome IN ('degraded', 'down') OR reason IN {silent:Array(String)}
    )) AS news,
    countIf(url NOT IN (
        SELECT url FROM day_verdicts WHERE build = latest AND has(watched, url)
            AND arrayMax(arrayConcat(passed_rounds, failed_rounds, unmeasured_rounds)) > now - INTERVAL 5 MINUTE
    ) OR (outcome IN ('up', 'gated') AND (url, toString(outcome)) NOT IN (
        SELECT url, toString(outcome) FROM day_census_endpoints WHERE build = latest AND has(watched, url)
    ))) AS unseen
FROM raw_checks
WHERE toDate(round) >= toDate(now) - 1 AND has(watched, url) AND has(unbuilt.1, toUInt32(round))
