-- Stands before each query of the export. Ids are keyed with the store's own key, so a guess cannot be tested.
WITH
    assumeNotNull((
        SELECT (reinterpretAsUInt64(SHA256('export 1' || key)), reinterpretAsUInt64(SHA256('export 2' || key)))
        FROM {secrets}.masking_keys ORDER BY created_at, key LIMIT 1
    )) AS id_key,
    hidden_urls AS (SELECT name FROM hidden WHERE kind = 'url'),
    hidden_sites AS (SELECT name FROM hidden WHERE kind = 'site'),
    hidden_listings AS (SELECT name FROM hidden WHERE kind = 'listing'),
    hidden_words AS (SELECT name FROM hidden WHERE kind = 'word'),
    shared_words AS (SELECT name FROM hidden WHERE kind = 'shared word'),
    (x -> if(
        match(x, '^opaque-[0-9a-f]{16}$'), x, 'opaque-' || leftPad(lower(hex(sipHash64Keyed(id_key, x))), 16, '0')
    )) AS opaque,
    (x -> opaque(x) || '.invalid') AS opaque_site,
    (x -> 'https://' || opaque_site(domainRFC(x)) || '/' || opaque(x)) AS opaque_url,
    (x -> if(x IN hidden_urls, opaque_url(x), x)) AS public_url,
    (x -> if(x IN hidden_sites, opaque_site(x), x)) AS public_site,
    ((of_url, x) -> if(of_url IN hidden_urls, opaque_site(x), public_site(x))) AS public_site_of,
    (x -> if(x IN hidden_listings, opaque(x), x)) AS public_listing,
    -- A source is a local path or a private URL, unless it is one of three.
    (x -> if(x IN ('registry', 'import', 'simulation'), x, opaque(toString(x)))) AS public_source,
    (x -> if(x IN hidden_words, opaque(x), x)) AS unless_hidden,
    ((of_dimension, x) -> if(of_dimension IN ($word_dimensions), unless_hidden(x), x)) AS public_value,
    (x -> if(match(x, $common_word) OR x IN shared_words, x, opaque(x))) AS public_word
