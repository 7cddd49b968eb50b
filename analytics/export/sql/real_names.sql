SELECT DISTINCT entry.1 AS id, entry.2 AS name
FROM listing_spans
ARRAY JOIN [(opaque_url(url), url), (opaque_site(host), host), (opaque_site(provider), provider)] AS entry
