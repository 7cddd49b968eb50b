SELECT
    day, public_url(t.url) AS url, round,
    if(t.url IN hidden_urls, opaque(t.from_hash), t.from_hash) AS from_hash,
    if(t.url IN hidden_urls, opaque(t.to_hash), t.to_hash) AS to_hash,
    if(t.url IN hidden_urls, false, t.compared) AS compared,
    if(t.url IN hidden_urls, [], t.added) AS added,
    if(t.url IN hidden_urls, [], t.removed) AS removed,
    if(t.url IN hidden_urls, [], t.reworded) AS reworded,
    if(t.url IN hidden_urls, [], t.schema_changed) AS schema_changed,
    digits_only,
    if(t.url IN hidden_urls, NULL, t.server_version) AS server_version
FROM day_tool_changes AS t WHERE build = {build:UInt64}
