SELECT day, dimension, value, endpoint_share
FROM census
WHERE day BETWEEN {first:Date} AND {day:Date} AND dimension IN ('era', 'protocol_version')
ORDER BY day
