-- A word that only opted-out servers use could name them, as does one that holds their domain.
SELECT arrayJoin(arrayConcat($word_arrays)) AS word
FROM census_endpoints
WHERE day = {day:Date} AND NOT match(word, $common_word)
GROUP BY word
HAVING min(url IN (SELECT url FROM {hidden:Identifier})) OR arrayExists(
    part -> part IN (SELECT arrayJoin([host, provider]) FROM listing_spans WHERE url IN (SELECT url FROM {hidden:Identifier})),
    extractAll(lower(word), $host_name)
)
