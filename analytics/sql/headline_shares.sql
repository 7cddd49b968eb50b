-- A server chooses its protocol_version, so only the commonest values that look like a revision are given.
SELECT dimension, value, endpoint_share
FROM census
WHERE day = (SELECT max(day) FROM analysed_days)
    AND (dimension IN ('outcome', 'era') OR dimension = 'protocol_version' AND match(value, '^([0-9-]{10}|unknown)$'))
ORDER BY endpoints DESC, value
LIMIT 10 BY dimension
