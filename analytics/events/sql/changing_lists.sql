-- Says whether a list has changed in the last few seconds. A server that is renamed, or moved to another list, is unwatched for a moment.
SELECT count() > 0 FROM listing_spans
WHERE ifNull(retired_at, added_at) BETWEEN {now:DateTime('UTC')} - 5 AND {now:DateTime('UTC')} + 5
