-- Finds when a source's listings last changed. Times in the future come from a fast clock and are ignored.
SELECT max(ifNull(retired_at, added_at) AS changed_at) FROM listing_spans
WHERE source = {source:String} AND changed_at <= now() + 300
