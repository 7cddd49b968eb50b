-- Counts the checks of the given rounds. The filter on `url` is there for the index, and is cheaper to plan than `endpoint_intervals`.
SELECT url, toString(outcome), reason, count() FROM raw_checks
WHERE round >= toDateTime({first:UInt32}, 'UTC') AND has({rounds:Array(UInt32)}, toUInt32(round))
    AND url IN (SELECT url FROM listing_labels WHERE every > 0)
GROUP BY url, outcome, reason
