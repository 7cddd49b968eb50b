-- The servers in the latest analysed round of each interval, with that round and the `round_seconds` by which their
-- results are judged to be fresh. As in last_analysed.sql, an interval counts as at least two minutes.
WITH latest AS (
    SELECT max(round) FROM rounds
    WHERE day >= (SELECT max(day) - 1 FROM analysed_days WHERE rounds > 0) AND every > 0
    GROUP BY every
)
SELECT url, max(round), argMax(greatest(every, 120), round)
FROM (SELECT url, round FROM raw_planned_checks WHERE round IN latest) AS planned
JOIN (SELECT round, every FROM plans WHERE round IN latest) AS watched USING round
GROUP BY url
