-- Lists the incidents of the last 30 days. Ongoing incidents come first, and then the latest. `cause` is the commonest
-- reason among the outages of its endpoints that are not hidden. It is empty if none of them failed twice in a row.
WITH
    incidents AS (
        SELECT
            provider, platform, reason, started_at, max(i.providers) AS providers, max(i.ended_at) AS ended_at,
            max(greatest(i.endpoints, length(i.members))) AS endpoints, argMax(i.members, day) AS members
        FROM day_incidents AS i
        WHERE build IN {builds:Array(UInt64)}
        GROUP BY provider, platform, reason, started_at
    ),
    failures AS (
        SELECT cityHash64(url) AS member, started_at AS failed_at, max(ended_at) AS back_at, toString(argMax(reason, day)) AS why
        FROM day_outages
        WHERE build IN {builds:Array(UInt64)} AND url NOT IN (SELECT url FROM {hidden:Identifier})
            AND cityHash64(url) IN (SELECT arrayJoin(members) FROM incidents)
        GROUP BY member, failed_at
    )
SELECT
    provider, platform, reason, started_at, providers, ended_at, endpoints, if(ended_at IS NULL, members, []) AS open_members,
    if(reason != '', reason, arraySort((why, count) -> (-count, why), counts.1, counts.2)[1]) AS cause
FROM incidents
LEFT JOIN (
    SELECT provider, platform, reason, started_at, sumMap([why], [1]) AS counts
    FROM (SELECT provider, platform, reason, started_at, ended_at, arrayJoin(members) AS member FROM incidents) AS affected
    JOIN failures USING member
    WHERE ifNull(failed_at < ended_at, true) AND ifNull(back_at > started_at, true)
    GROUP BY provider, platform, reason, started_at
) AS causes USING (provider, platform, reason, started_at)
ORDER BY ended_at IS NULL DESC, started_at DESC, provider, platform, reason
