-- The words of a day's census that servers chose, and whether only hidden endpoints use each.
SELECT arrayJoin(arrayConcat($word_arrays)) AS word, min(url IN (SELECT url FROM {hidden:Identifier})) AS only_hidden
FROM census_endpoints
WHERE day = {day:Date} AND NOT match(word, $common_word)
GROUP BY word
