-- What its registry says about each named server. As in the export, the entries of another registry or of a
-- file are the operator's own, so a published site reads only those of `public_sources`.
SELECT listing, latest.1 AS title, latest.2 AS description, toBool(ifNull(latest.3, '') = 'deprecated') AS deprecated, toBool(latest.4) AS needs_key
FROM (
    WITH JSONExtract(ifNull(entry, ''), 'server', 'Tuple(title String, description String, remotes Array(Tuple(headers Array(Tuple(isRequired Bool, isSecret Bool)))))') AS said,
        arrayExists(remote -> arrayExists(header -> header.1 AND header.2, remote.1), said.3) AS asks_for_secret
    SELECT listing, argMax((said.1, said.2, status, asks_for_secret), (seen_at, inserted_at)) AS latest
    FROM raw_registry_entries
    WHERE (listing, toString(source)) IN (SELECT listing, source FROM named_endpoints)
        AND (NOT {published:Bool} OR source IN {public_sources:Array(String)})
    GROUP BY listing
)
