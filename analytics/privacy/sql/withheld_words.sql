-- A word that only opted-out servers use could name them, as does one that holds their domain.
WITH $names_in
SELECT arrayJoin(arrayConcat($word_arrays)) AS word
FROM census_endpoints
WHERE day = {day:Date} AND NOT match(word, $common_word)
GROUP BY word
HAVING min(url IN (SELECT url FROM {hidden:Identifier})) OR arrayExists(part -> part IN ($hidden_sites), names_in(word))
