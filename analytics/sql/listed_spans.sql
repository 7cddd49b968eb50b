-- Returns the periods in which a source really listed a URL. A period that ends as it begins comes from a
-- scan or from imported checks. A period that ends in a day's last millisecond comes from an export, which
-- does not say what happened afterwards.
SELECT url, provider, added_at, if(toDate(l.retired_at + toIntervalMillisecond(1)) > toDate(l.retired_at), NULL, l.retired_at) AS retired_at,
    source, listing
FROM listings AS l
WHERE ifNull(l.retired_at > added_at, true)
