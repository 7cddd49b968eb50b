-- Every submission, oldest first. One that was accepted and has since left the catalog has the state `removed`.
SELECT * REPLACE (
    if(
        submissions.state = 'accepted'
        AND url NOT IN (SELECT url FROM listing_spans FINAL WHERE source = {source:String} AND retired_at IS NULL),
        'removed', toString(submissions.state)
    ) AS state
)
FROM submissions FINAL
ORDER BY submitted_at
