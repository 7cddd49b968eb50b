-- The owner's uptime over the days `first` to `last`, for each endpoint that had a window near those days.
-- A round is left out, whether it passed or failed, if any part of it lies in a window. Its check may have been made at
-- any time in the round, and the raw check that says when may have expired.
-- A day's stored seconds are scaled and not added up anew, so a day without a window weighs what it does in uptime_30d.
WITH
    $round_lengths,
    windows AS (
        SELECT url, groupArray((starts_at, ends_at)) AS spans FROM maintenance
        WHERE toDate(ends_at) >= {first:Date} AND toDate(starts_at) <= {last:Date} + 1
        GROUP BY url
    ),
    arrayFilter(span -> toDate(span.1) <= day + 1 AND toDate(span.2) >= day, spans) AS near,
    (times -> arrayFilter((start, stop) -> NOT arrayExists(span -> span.1 < stop AND start < span.2, near), times, ends(times))) AS outside,
    (times -> arraySum((start, stop) -> toUInt32(stop) - toUInt32(start), times, ends(times))) AS seconds
SELECT url, sum(up) / nullIf(sum(up + down), 0) AS uptime, arraySort(groupArrayArrayIf(fails, {with_failures:Bool})) AS failed_rounds
FROM (
    SELECT url, passed_seconds * seconds(passes) / greatest(1, seconds(all_passes)) AS up,
        failed_seconds * seconds(fails) / greatest(1, seconds(all_fails)) AS down, fails
    FROM (
        SELECT url, passed_seconds, failed_seconds, passed_rounds AS all_passes, failed_rounds AS all_fails,
            outside(passed_rounds) AS passes, outside(failed_rounds) AS fails
        FROM day_verdicts JOIN windows USING url
        WHERE build IN current_builds AND day BETWEEN {first:Date} AND {last:Date} AND url IN (SELECT url FROM windows)
    )
)
GROUP BY url
