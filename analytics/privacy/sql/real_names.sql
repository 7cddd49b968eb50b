SELECT DISTINCT entry.1 AS id, entry.2 AS name
FROM listing_spans
ARRAY JOIN [(opaque_url(url), url), (opaque_site(host), host), (opaque_site(provider), provider)] AS entry
UNION DISTINCT
SELECT entry.1, entry.2
FROM {secrets}.secret_urls
ARRAY JOIN [(opaque_url(bare_url), url), (opaque_site(domainRFC(bare_url)), domainRFC(url))] AS entry
WHERE bare_url != ''
