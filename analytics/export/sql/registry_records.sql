-- A hidden listing loses its exact time, version and repository, since those would identify it in its
-- registry. The same details from a private registry are withheld too.
SELECT * FROM (
    WITH
        t.url IN hidden_urls OR t.listing IN hidden_listings AS is_hidden,
        (x -> if(is_hidden, toDateTime64(toStartOfDay(x), 3, 'UTC'), x)) AS public_time,
        (x -> if(is_hidden OR NOT match(t.source, '^(scan:|import:)*(registry|simulation)$'), NULL, x)) AS public_detail
    SELECT
        public_source(t.source) AS source, if(is_hidden, opaque(t.listing), t.listing) AS listing, public_url(t.url) AS url,
        if(t.transport IN ('streamable-http', 'sse', 'unknown') OR NOT is_hidden, t.transport, opaque(t.transport)) AS transport,
        seen_at, if(toDate(t.replaced_at) > {day:Date}, NULL, t.replaced_at) AS replaced_at,
        public_detail(t.version) AS version, status, public_time(t.published_at) AS published_at,
        public_time(t.updated_at) AS updated_at, public_time(t.first_published_at) AS first_published_at,
        public_detail(t.repository) AS repository
    FROM registry_records AS t
    WHERE toDate(t.seen_at) <= {day:Date} AND ifNull(toDate(t.replaced_at) > {retired_after:Date}, true)
        AND t.url IN (SELECT url FROM ($day_listings))
)
