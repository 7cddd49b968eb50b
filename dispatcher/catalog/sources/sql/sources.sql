-- Lists every source, with the state of its last sync and the number of endpoints that it lists.
SELECT source, kind, endpoints, synced_at, state, problem, due_at
FROM sources
LEFT JOIN (
    SELECT toString(source) AS source, uniqExact(url) AS endpoints
    FROM listing_spans FINAL
    WHERE retired_at IS NULL
    GROUP BY source
) AS live USING source
ORDER BY source
