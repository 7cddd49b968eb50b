-- The requests that no dispatcher has answered. One visitor's flood cannot push the others out of the result.
WITH recent AS (
    SELECT id, url, submits, name, visitor, published, filed_at FROM recheck_requests
    WHERE filed_at > now64(3) - toIntervalSecond({seconds:UInt32})
)
SELECT id, url, submits, name, visitor, published
FROM recent
WHERE id NOT IN (SELECT id FROM rechecks WHERE id IN (SELECT id FROM recent))
ORDER BY filed_at
LIMIT 20 BY visitor
LIMIT 200
