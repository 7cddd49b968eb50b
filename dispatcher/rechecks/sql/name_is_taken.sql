-- Counts the other listings, past or present, and the waiting submissions that use a name. Names that differ
-- only in case or punctuation count as the same.
WITH name_of -> replaceRegexpAll(lower(name_of), '[^a-z0-9]', '') AS plain
SELECT
    (SELECT count() FROM listing_spans WHERE listing != url AND url != {url:String} AND plain(listing) = plain({name:String}))
    + (SELECT count() FROM submissions FINAL WHERE state = 'waiting' AND url != {url:String} AND plain(name) = plain({name:String}))
