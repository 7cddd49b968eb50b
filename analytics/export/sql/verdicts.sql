SELECT day, t.url AS url, round, multiIf(n <= passed, 'pass', n <= passed + failed, 'fail', 'unmeasured') AS verdict, round_seconds AS seconds
FROM (
    -- The URL is replaced before the rounds are unpacked, so that an opaque id is worked out only once.
    SELECT day, public_url(v.url) AS url, planned, passed, failed, arrayConcat(passed_rounds, failed_rounds, unmeasured_rounds) AS rounds
    FROM day_verdicts AS v WHERE build = {build:UInt64}
) AS t
ARRAY JOIN rounds AS round, range(1, planned + 1) AS n
LEFT JOIN (SELECT round AS start, round_seconds FROM plans WHERE toDate(round) = {day:Date}) AS lengths ON round = start
