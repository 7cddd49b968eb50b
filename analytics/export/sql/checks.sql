-- A certificate's exact end would find its host in the public logs. The census needs only the day.
SELECT * EXCEPT (inserted_at, gone) REPLACE (
    if(gone, opaque_url(url), url) AS url,
    if(gone OR names_hidden(detail), NULL, detail) AS detail,
    if(gone OR names_hidden(redirect_target), NULL, redirect_target) AS redirect_target,
    if(gone, NULL, address) AS address,
    if(gone, NULL, server_name) AS server_name,
    if(gone, NULL, server_version) AS server_version,
    if(gone, opaque(tool_hash), tool_hash) AS tool_hash,
    if(gone, toStartOfDay(certificate_expires_at), certificate_expires_at) AS certificate_expires_at,
    if(gone, public_word(protocol_version), protocol_version) AS protocol_version,
    if(gone, public_word(cache_scope), cache_scope) AS cache_scope,
    if(gone, arrayMap(word -> public_word(word), capabilities), capabilities) AS capabilities,
    if(gone, arrayMap(word -> public_word(word), extensions), extensions) AS extensions
)
FROM (
    SELECT *, url IN hidden_urls AS gone FROM {checks:Identifier}
    WHERE toDate(round) = {day:Date} AND round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64})
        AND url NOT IN bare_urls
)
