-- A word that only opted-out servers use could name them, as does their domain.
WITH withheld AS (
    SELECT arrayJoin(arrayConcat($word_arrays)) AS word
    FROM census_endpoints
    WHERE day = {day:Date} AND NOT match(word, $common_word)
    GROUP BY word HAVING min(url IN opted_out_urls)
        OR word IN (SELECT arrayJoin([host, provider]) FROM listing_spans WHERE url IN opted_out_urls)
)
SELECT
    dimension, if(dimension IN ($word_dimensions) AND t.value IN withheld, 'withheld', t.value) AS value,
    endpoints, hosts, endpoint_total, host_total, endpoint_share, host_share
FROM census AS t
WHERE day = {day:Date}
ORDER BY dimension, endpoints DESC, value
