-- What the figures last said of the watched servers. `carried` is the latest build that has rounds. `intervals` gives
-- each interval's latest round, and whether it was discounted. `servers` has the fields of `_Shown` in unbuilt.py.
WITH
    (SELECT groupArray(build) FROM day_builds FINAL WHERE rounds > 0 AND day <= {day:Date}) AS builds,
    arrayMax(builds) AS latest,
    (SELECT groupArray(url) FROM endpoint_intervals) AS watched
SELECT
    latest AS carried,
    (SELECT toUnixTimestamp64Milli(max(closed_by)) FROM analysed_days) AS closed_by,
    (
        SELECT groupArray((every, built.1, built.2)) FROM (
            SELECT every, max((toUInt32(round), discounted)) AS built FROM day_rounds
            WHERE day >= {day:Date} - 1 AND has(builds, build) AND every > 0 GROUP BY every
        )
    ) AS intervals,
    groupArray((url, fails, judged_at, outcome)) AS servers
FROM (SELECT arrayJoin(watched) AS url) AS listed
LEFT JOIN (SELECT url, failed_rounds AS fails FROM day_outages WHERE build = latest AND ended_at IS NULL AND has(watched, url)) AS failing USING url
LEFT JOIN (
    SELECT url, toUInt32(arrayMax(arrayConcat(passed_rounds, failed_rounds, unmeasured_rounds))) AS judged_at
    FROM day_verdicts WHERE build = latest AND has(watched, url)
) AS judged USING url
LEFT JOIN (SELECT url, ifNull(toString(c.outcome), '') AS outcome FROM day_census_endpoints AS c WHERE build = latest AND has(watched, url)) AS seen USING url
