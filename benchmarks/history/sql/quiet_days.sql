-- Writes a history in which every check passed. Today's rounds are squeezed together, so that it has a whole day's.
INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries, every, sequence)
WITH
    toStartOfDay(now('UTC')) AS midnight,
    if({every:UInt32} > 0, {every:UInt32}, 1800) AS seconds,
    number * seconds AS elapsed,
    toInt64(elapsed) - {days:UInt32} * 86400 AS today,
    modulo(elapsed, 1800) = 0 AS ordinary
SELECT
    midnight + if(today < 0, today, intDiv(today * (now() - midnight - 60), 86400)) AS round,
    if(ordinary, 1800, seconds), if(ordinary AND {every:UInt32} > 0, 0, (SELECT count() FROM listing_spans)),
    round + 1, 3, if(ordinary, 0, seconds), 1 + elapsed DIV 1800
FROM numbers(({days:UInt32} + 1) * 86400 DIV if({every:UInt32} > 0, {every:UInt32}, 1800));

INSERT INTO expired_days SELECT DISTINCT toDate(round) AS day FROM plans WHERE day < toDate(now('UTC')) - 1;

INSERT INTO raw_planned_checks (url, round, region, host, provider)
SELECT url, round, 'local', host, provider FROM plans, listing_spans
WHERE planned > 0 AND toDate(round) NOT IN expired_days;

INSERT INTO raw_checks (url, round, region, attempt, checked_at, outcome, total_ms, address, era)
SELECT url, round, region, 1, round, 'up', 5 + modulo(rand(), 100), host, 'modern' FROM raw_planned_checks
