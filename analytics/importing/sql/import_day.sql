-- Stores one day's imported checks, and makes a plan from them where there is none. Only what the store lacks
-- is written, so a second run does nothing.
INSERT INTO raw_planned_checks (url, round, region, host, provider)
SELECT url, round, argMin(region, attempt), any(host), any(provider)
FROM incoming FINAL
JOIN places USING url
WHERE toDate(round) = {day:Date}
    AND (url, round) NOT IN (SELECT url, round FROM raw_planned_checks WHERE toDate(round) = {day:Date})
GROUP BY url, round;

INSERT INTO raw_checks
SELECT new.* EXCEPT rank
FROM (SELECT *, precedence AS rank FROM incoming FINAL WHERE toDate(round) = {day:Date}) AS new
LEFT JOIN (
    SELECT url, round, attempt, max(precedence) + 1 AS to_beat FROM raw_checks
    WHERE toDate(round) = {day:Date}
    GROUP BY url, round, attempt
) AS stored USING (url, round, attempt)
WHERE rank >= to_beat;

-- Last, because a round is analysed once it has this row.
INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries, every)
SELECT round, if(known, round_seconds, {round_seconds:UInt32}), entries, if(known, closes_at, toDateTime64(round, 3, 'UTC')), if(known, tries, 1), every
FROM (
    SELECT round, uniqExact(url) AS entries FROM raw_planned_checks
    WHERE toDate(round) = {day:Date} AND round IN (SELECT round FROM incoming WHERE toDate(round) = {day:Date})
    GROUP BY round
) AS counted
LEFT JOIN (SELECT *, true AS known FROM plans) AS stored USING round
WHERE entries > planned;
