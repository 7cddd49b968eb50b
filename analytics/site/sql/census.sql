-- A word that only opted-out servers use could name them.
WITH withheld AS (
    SELECT arrayJoin(arrayConcat(capabilities, extensions, [ifNull(protocol_version, ''), ifNull(cache_scope, '')])) AS word
    FROM census_endpoints
    WHERE day = {day:Date} AND NOT match(word, {common_word:String})
    GROUP BY word HAVING min(url IN opted_out_urls)
)
SELECT * EXCEPT day REPLACE (
    if(dimension IN ('capabilities', 'extensions', 'protocol_version', 'cache_scope') AND value IN withheld, 'withheld', value) AS value
)
FROM census
WHERE day = {day:Date}
ORDER BY dimension, endpoints DESC, value
