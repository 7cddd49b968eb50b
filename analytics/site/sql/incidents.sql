-- Lists the incidents of the last 30 days. Ongoing incidents come first, and then the latest.
SELECT
    provider, platform, reason, started_at, max(i.providers) AS providers, max(i.ended_at) AS ended_at,
    max(greatest(i.endpoints, length(members))) AS endpoints
FROM day_incidents AS i
WHERE build IN {builds:Array(UInt64)}
GROUP BY provider, platform, reason, started_at
ORDER BY ended_at IS NULL DESC, started_at DESC, provider, platform, reason
