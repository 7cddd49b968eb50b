-- Says whether any listed server is watched at an interval of its own, and whether any is left to the ordinary rounds.
SELECT (countIf(url IN (SELECT url FROM endpoint_intervals)) AS watched) > 0 AS any_watched, watched < count() AS any_ordinary
FROM listing_spans FINAL
WHERE retired_at IS NULL
