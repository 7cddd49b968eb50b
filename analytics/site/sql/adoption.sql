SELECT day, dimension, value, toNullable(endpoint_share) AS share, NULL AS window_days
FROM census
WHERE day BETWEEN {first:Date} AND {day:Date} AND dimension IN ('era', 'protocol_version')
UNION ALL
-- Bands of another method are no part of the same line.
SELECT day, 'band', band, share, window_days
FROM uptime_bands
WHERE day BETWEEN {first:Date} AND {day:Date} AND share IS NOT NULL
    AND day IN (SELECT day FROM analysed_days WHERE method = (SELECT method FROM analysed_days WHERE day = {day:Date}))
