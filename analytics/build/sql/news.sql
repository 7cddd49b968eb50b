-- A digest that changes when a round closes or an input grows, and reads no check. It passes over the checks of a
-- day with an open round, which arrive all the time.
SELECT sum(digest)
FROM (
    SELECT cityHash64(round) AS digest FROM plans WHERE closes_at <= {now:DateTime64(3, 'UTC')}
    UNION ALL
    SELECT cityHash64(table, partition, max(max_block_number))
    FROM system.parts
    WHERE database = currentDatabase() AND active
        AND table IN ('raw_checks', 'raw_planned_checks', 'listing_spans', 'round_decisions', 'day_builds')
        AND partition NOT IN (SELECT toString(toDate(round)) FROM plans WHERE closes_at > {now:DateTime64(3, 'UTC')})
    GROUP BY table, partition
)
