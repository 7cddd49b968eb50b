-- The stretches in which a source really listed a URL. One that ends as it begins is that of a scan or of imported
-- checks. One that ends in a day's last millisecond is from an export, which merely says no more.
SELECT url, provider, added_at, if(toDate(l.retired_at + toIntervalMillisecond(1)) > toDate(l.retired_at), NULL, l.retired_at) AS retired_at,
    source, listing
FROM listings AS l
WHERE ifNull(l.retired_at > added_at, true)
