-- The latest round in the figures. `round_seconds` is the longest interval that is in use, by which a result is judged
-- to be fresh. Watched servers' rounds may wait four minutes for analysis, so their interval counts as at least two minutes.
SELECT max(start) AS round, max(seconds) AS round_seconds
FROM (
    SELECT round AS start, if(every = 0, round_seconds, greatest(every, 120)) AS seconds
    FROM plans
    WHERE round IN (
        SELECT max(round) FROM rounds WHERE day >= (SELECT max(day) - 1 FROM analysed_days WHERE rounds > 0) GROUP BY every
    )
)
HAVING count() > 0
