-- Lists the names that the export withholds. A host, a provider or a listing is hidden for all of its
-- endpoints, since its group would otherwise split in two and the totals would change.
CREATE OR REPLACE TEMPORARY TABLE hidden ENGINE = Memory AS
WITH
    gone AS (SELECT url FROM withheld_urls),
    named AS (
        SELECT url, arrayJoin([('url', url), ('site', host), ('site', provider), ('listing', listing)]) AS entry
        FROM listing_spans
        UNION ALL
        SELECT url, arrayJoin([('url', url), ('site', host), ('site', provider)]) FROM day_verdicts WHERE url IN gone
    ),
    entries AS (SELECT entry.1 AS kind, entry.2 AS name FROM named GROUP BY entry HAVING max(url IN gone)),
    -- The census counts words that servers chose. A word that only opted-out servers use could name them.
    said AS (
        SELECT url, arrayJoin(arrayConcat($word_arrays)) AS word
        FROM day_observations
        WHERE (SELECT count() FROM gone) > 0
    )
SELECT * FROM entries
UNION ALL
-- A shared word matters only in the rows of the opted-out servers that use it.
SELECT if(min(url IN gone), 'word', 'shared word'), word FROM said
WHERE NOT match(word, $common_word)
GROUP BY word HAVING max(url IN gone)
