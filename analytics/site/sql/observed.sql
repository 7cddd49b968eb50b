SELECT
    url, findings, era, dual_era, protocol_version, capabilities, extensions, tool_count, tool_hash, auth_kind, oauth_pkce,
    oauth_client_id_metadata, oauth_registration, certificate_expires_at, certificate_expiring, platform, cdn, sdk,
    working_clients
FROM day_census_endpoints
WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
