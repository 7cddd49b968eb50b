-- Says whether rounds are being planned, checked and analysed. The first two may be two rounds and a minute old,
-- where a round is the shortest that is in use. A closed round may wait ten minutes for its analysis.
WITH
    {now:DateTime('UTC')} AS now,
    (SELECT minOrNull(every) FROM endpoint_intervals) AS shortest,
    (SELECT argMaxIf(round_seconds, round, every = 0) FROM plans WHERE round BETWEEN now - INTERVAL 3 DAY AND now) AS ordinary,
    now - 2 * ifNull(shortest, ordinary) - 60 AS recently
SELECT
    (SELECT count() > 0 FROM plans WHERE round BETWEEN recently AND now) AS planned,
    (SELECT count() > 0 FROM raw_checks WHERE round BETWEEN recently AND now) AS checked,
    (
        SELECT count() = 0 FROM plans
        WHERE round >= now - INTERVAL 3 DAY AND closes_at > (SELECT max(closed_by) FROM analysed_days) AND closes_at < now - 600
    ) AS analysed
