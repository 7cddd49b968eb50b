-- The outage of a watched server ends when a pass was answered, and not at the start of that pass's round.
ALTER TABLE day_outages COMMENT COLUMN ended_at
    'The next round that passed, when a watched server answered again, or when the endpoint was retired; null while the outage lasts';
CREATE OR REPLACE VIEW outages AS
SELECT
    url, started_at, max(ended_at) AS ended_at, argMax(reason, day) AS reason, max(o.failed_rounds) AS failed_rounds,
    argMax(reasons, day) AS reasons, max(retired) AS retired
FROM day_outages AS o
WHERE build IN current_builds AND o.failed_rounds >= 2
GROUP BY url, started_at;
