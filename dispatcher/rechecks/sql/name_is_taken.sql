-- Whether a listing has or had the name, or another submission waits with it. Case and punctuation make no other name.
WITH name_of -> replaceRegexpAll(lower(name_of), '[^a-z0-9]', '') AS plain
SELECT
    (SELECT count() FROM listing_spans WHERE listing != url AND url != {url:String} AND plain(listing) = plain({name:String}))
    + (SELECT count() FROM submissions FINAL WHERE state = 'waiting' AND url != {url:String} AND plain(name) = plain({name:String}))
