-- Finds the partitions of builds that can never be shown again. A build that was only just replaced is kept
-- for queries that are still reading it. A build with a higher number than its day's current build is kept
-- because it is still being written.
WITH builds AS (SELECT * FROM day_builds FINAL)
SELECT table, groupUniqArray(partition_id) AS partitions
FROM (
    SELECT table, partition_id, toUInt64OrZero(splitByChar('-', partition_id)[-1]) AS build, toDate(build DIV {builds_a_day:UInt64}) AS day
    FROM system.parts
    WHERE database = currentDatabase() AND active AND rows > 0 AND match(table, '^(day|work)_') AND table != 'day_builds'
) AS parts
JOIN builds USING day
WHERE if(
    startsWith(table, 'work_'),
    parts.build <= builds.build,
    parts.build < builds.build AND (parts.build != replaces OR built_at < now() - 60)
)
GROUP BY table
