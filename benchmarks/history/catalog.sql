INSERT INTO listing_spans (source, listing, url, host, provider, added_at)
SELECT {source:String}, concat('test.', provider, '/', name), url, host, provider, {first:DateTime('UTC')} FROM made_up_servers;

-- What a registry says about each server.
INSERT INTO raw_registry_entries (source, listing, seen_at, version, status, urls, transports, entry)
SELECT source, listing, added_at, '1.0.0', 'active', [url], ['streamable-http'], concat(
    '{"server":{"name":"', listing, '","version":"1.0.0","description":"Looks up the records of ', provider,
    ' and answers questions about them.","remotes":[{"type":"streamable-http","url":"', url, '"}]}}')
FROM listing_spans;

-- Nine tools and 6 kB a list. Editions differ in a number.
INSERT INTO raw_tool_lists (tool_hash, tools)
SELECT
    lower(hex(sipHash128(id, edition))),
    concat('[', arrayStringConcat(arrayMap(
        n -> concat(
            '{"name":"', name, '_', toString(n), '","description":"',
            repeat(concat('Looks up ', lower(hex(cityHash64(id, n))), ' on ', host, '. '), 5),
            if(n = 0, concat('Holds ', toString(edition), ' records.'), ''),
            '","inputSchema":{"type":"object","properties":{"query":{"type":"string","description":"What to look for"},',
            '"limit":{"type":"integer","minimum":1,"maximum":100}},"required":["query"]}}'),
        range(9)), ','), ']')
FROM made_up_servers
ARRAY JOIN range(
    (toUInt32({first:DateTime('UTC')}) + id % tools_last) DIV tools_last,
    (toUInt32({first:DateTime('UTC')}) + {days:UInt32} * 86400 + id % tools_last) DIV tools_last + 1
) AS edition
WHERE kind NOT IN ('gated', 'dead')
