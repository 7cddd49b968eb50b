-- Each server that was listed or checked in a month, once for each name of each of its URLs. `first` is the day before
-- the month, whose last round can reach into it. Only stored figures are read, so the raw checks may have expired.
WITH
    $round_lengths,
    {since:DateTime('UTC')} AS since,
    {until:DateTime('UTC')} AS until,
    (times -> arrayMap(at -> greatest(since, least(until, at)), times)) AS clipped,
    measured AS (
        SELECT url, sum(planned * inside) AS rounds, sum(passed_seconds * inside) / nullIf(sum((passed_seconds + failed_seconds) * inside), 0) AS uptime,
            -- Rounds overlap when an interval changes, and that time is counted once.
            sum(arrayReduce('intervalLengthSum', starts, stops)) AS measured_seconds, max(arrayMax(stops)) AS measured_until
        FROM (
            SELECT url, planned, passed_seconds, failed_seconds, day > {first:Date} AS inside,
                arrayConcat(passed_rounds, failed_rounds) AS judged, clipped(judged) AS starts, clipped(ends(judged)) AS stops
            FROM day_verdicts WHERE build IN current_builds AND day BETWEEN {first:Date} AND {last:Date}
        )
        GROUP BY url HAVING rounds > 0
    ),
    -- A URL goes by the names that it had last in the month.
    listed AS (
        SELECT url, arrayDistinct(groupArray(listing)) AS names FROM (
            SELECT url, listing FROM ($listed_spans)
            WHERE added_at < until AND ifNull(retired_at > since, true)
            QUALIFY rank() OVER (PARTITION BY url ORDER BY least(ifNull(retired_at, until), until) DESC, listing = url) = 1
        )
        GROUP BY url
    )
SELECT
    arrayJoin(multiIf(notEmpty(names), names, notEmpty(other_names), other_names, [url])) AS name, url,
    url IN private_urls AS private, uptime, measured_seconds, measured_until
FROM measured
FULL JOIN listed USING url
LEFT JOIN (SELECT url, groupUniqArray(listing) AS other_names FROM named_endpoints GROUP BY url) AS known_as USING url
WHERE url NOT IN opted_out_urls
ORDER BY lowerUTF8(name), name, url
