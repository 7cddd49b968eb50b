-- The last round of the day's shown build, and whether the checks that count up to there are still the same.
WITH (SELECT max(round) FROM day_rounds WHERE build = {replaces:UInt64}) AS last
SELECT
    toUInt32(assumeNotNull(last)) AS last_round,
    (SELECT sum(key) FROM work_uncounted WHERE build = {build:UInt64} AND round <= last) = (
        SELECT sum(cityHash64(cityHash64(url), lost.1, lost.2)) FROM day_verdicts ARRAY JOIN uncounted AS lost WHERE build = {replaces:UInt64}
    ) AS same
