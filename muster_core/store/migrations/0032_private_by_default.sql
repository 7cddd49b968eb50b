ALTER TABLE raw_privacy
    ADD COLUMN IF NOT EXISTS withdrawn Bool COMMENT 'Whether the row that declared it public has stopped saying so';

ALTER TABLE raw_checks COMMENT COLUMN address 'The IP address that was connected to, or the first that was tried in vain';
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

-- Where each endpoint lies. This outlives the raw checks, so that their expiry publishes nothing.
-- The networks are those of workers/probe/net/guard.py. An IPv4 address may be mapped, or behind NAT64.
CREATE TABLE IF NOT EXISTS endpoint_addresses
(
    url String COMMENT 'The endpoint' CODEC(ZSTD(3)),
    address String
        COMMENT 'An address that a check tried, or a host that is an address or an internal name; empty where the probe refused the address',
    checks SimpleAggregateFunction(sum, UInt64) COMMENT 'About how many checks tried it',
    tried_in SimpleAggregateFunction(max, DateTime('UTC')) COMMENT 'The last round in which a check tried it',
    connected_in SimpleAggregateFunction(max, DateTime('UTC')) COMMENT 'The last round in which a check connected to it',
    internal Bool MATERIALIZED if(
        match(hex(IPv6StringToNumOrDefault(address)), '^(0{20}FFFF|0064FF9B0{16})'),
        arrayExists(
            network -> isIPAddressInRange(
                IPv4NumToString(reinterpretAsUInt32(reverse(unhex(substring(hex(IPv6StringToNumOrDefault(address)), 25))))),
                network
            ),
            [
                '0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '168.63.129.16/32', '169.254.0.0/16',
                '172.16.0.0/12', '192.0.0.0/24', '192.0.2.0/24', '192.88.99.0/24', '192.168.0.0/16', '198.18.0.0/15',
                '198.51.100.0/24', '203.0.113.0/24', '224.0.0.0/3'
            ]
        ),
        match(hex(IPv6StringToNumOrDefault(address)), '^([^23]|20010[01]|20010DB8|2002|3FFF0)')
    ) COMMENT 'Whether it is anything but a public address'
)
ENGINE = AggregatingMergeTree
ORDER BY (url, address);

CREATE MATERIALIZED VIEW IF NOT EXISTS addresses_of_checks TO endpoint_addresses
DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT url, ifNull(c.address, '') AS address, count() AS checks, max(round) AS tried_in,
    maxIf(round, connect_ms IS NOT NULL) AS connected_in
FROM raw_checks AS c WHERE c.address IS NOT NULL OR reason = 'address_refused'
GROUP BY url, address;

INSERT INTO endpoint_addresses (url, address, checks, tried_in, connected_in)
SELECT url, ifNull(address, '') AS tried, count(), max(round), maxIf(round, connect_ms IS NOT NULL)
FROM raw_checks WHERE address IS NOT NULL OR reason = 'address_refused'
GROUP BY url, tried;

-- A host that is an address, or a name that no public resolver knows, tells where it lies without a check.
CREATE MATERIALIZED VIEW IF NOT EXISTS addresses_of_listings TO endpoint_addresses
DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT url, host AS address FROM listing_spans
WHERE match(host, '^[^.]+$|^[0-9.]+$|\\.(localhost|local|localdomain|internal|intranet|lan|corp|home|home\\.arpa|svc)$');

INSERT INTO endpoint_addresses (url, address)
SELECT DISTINCT url, host FROM listing_spans
WHERE match(host, '^[^.]+$|^[0-9.]+$|\\.(localhost|local|localdomain|internal|intranet|lan|corp|home|home\\.arpa|svc)$');

-- Earlier releases did not note that a file was a client's config, so its name has to tell. A saved reply of a
-- registry is JSON too, but it has records, or at least names of the form namespace/name.
INSERT INTO raw_privacy (url, private, changed_at)
SELECT DISTINCT url, true, now64(6) FROM listing_spans
WHERE url NOT IN (SELECT url FROM raw_privacy) AND source IN (
    SELECT source FROM listing_spans
    WHERE match(source, '(?i)^(scan:)?/.*\\.(json[c5]?|toml)$') AND source NOT IN (SELECT source FROM raw_registry_entries)
    GROUP BY source
    HAVING match(source, '/\\.?mcp\\.json$') OR NOT min(position(listing, '/') > 0)
);

-- A row's word comes first. Without one, an endpoint is private if its URL has a key or if it lies at an
-- internal address, unless the public registry or an imported export has published it already.
CREATE OR REPLACE VIEW private_urls (url String COMMENT 'An endpoint of which nothing is published') AS
WITH
    places AS (
        SELECT
            url,
            -- Most checks decide, so that a single odd DNS answer neither hides a server nor publishes one.
            sumIf(checks, internal) >= sumIf(checks, NOT internal) AS lies_inside,
            -- A server may show more to the inside. That counts until it has been only outside for a day.
            toUInt32(maxIf(connected_in, internal)) AS entered_in,
            entered_in > 0 AND entered_in + 86400 > toUInt32(maxIf(tried_in, NOT internal)) AS seen_from_inside
        FROM endpoint_addresses
        WHERE url IN (SELECT url FROM endpoint_addresses WHERE internal)
        GROUP BY url
    )
SELECT url FROM raw_privacy FINAL WHERE private
UNION ALL
SELECT url FROM listing_spans
WHERE (match(url, 'masked-[0-9a-f]{16}') OR url IN (SELECT url FROM places WHERE lies_inside OR seen_from_inside))
    AND url NOT IN (SELECT url FROM raw_privacy FINAL WHERE NOT withdrawn)
GROUP BY url
HAVING NOT max(match(source, '^import:|^simulation$'))
    AND (NOT max(match(source, '^(scan:)?registry$')) OR url IN (SELECT url FROM places WHERE seen_from_inside));
