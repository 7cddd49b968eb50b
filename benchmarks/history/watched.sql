-- More servers, which are checked every 30 seconds from one region. Each has about one outage of ten minutes in two days.
INSERT INTO listing_spans (source, listing, url, host, provider, added_at)
WITH concat('watched-', toString(number), '.test') AS name
SELECT {source:String}, name, concat('https://', name, '/mcp'), name, name, {first:DateTime('UTC')} FROM numbers({watched:UInt32});

INSERT INTO listing_labels (source, listing, url, every)
SELECT source, listing, url, 30 FROM listing_spans WHERE match(listing, '^watched-');

-- These rounds begin a second after the ordinary ones, because a round is known by its start.
INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries, every)
SELECT {first:DateTime('UTC')} + 1 + 30 * number AS round, 30, {watched:UInt32}, round + 25, 3, 30 FROM numbers({days:UInt32} * 2880);

INSERT INTO raw_planned_checks
SELECT url, round, 'us-east', host, provider, round
FROM plans, (SELECT * FROM listing_spans WHERE match(listing, '^watched-')) AS watched
WHERE every > 0;

INSERT INTO raw_checks (url, round, region, attempt, checked_at, outcome, reason, total_ms, era, inserted_at)
WITH modulo(cityHash64(url, toUInt32(round) DIV 600), 300) = 0 AS out
SELECT url, round, region, attempt, round + attempt, if(out, 'down', 'up'), if(out, 'server_error', ''),
    50 + modulo(cityHash64(url, round), 100), if(out, 'unknown', 'modern'), round + 5
FROM raw_planned_checks
ARRAY JOIN range(1, if(out, 4, 2)) AS attempt
WHERE url IN (SELECT url FROM endpoint_intervals)
