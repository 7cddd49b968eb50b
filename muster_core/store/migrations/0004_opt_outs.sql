-- Lifting an opt-out writes its row again.
CREATE TABLE IF NOT EXISTS raw_opt_outs
(
    target String COMMENT 'A URL with its secrets masked, or a domain, which covers its subdomains',
    origin Enum8('operator' = 1, 'robots' = 2) COMMENT 'Who asked: the operator, or the host''s robots.txt',
    lifted Bool COMMENT 'Whether the opt-out has ended',
    changed_at DateTime64(3, 'UTC') COMMENT 'When it began or ended'
)
ENGINE = ReplacingMergeTree
ORDER BY (origin, target);

CREATE VIEW IF NOT EXISTS opt_outs AS
SELECT target, origin, changed_at AS since FROM raw_opt_outs FINAL WHERE NOT lifted;

-- Every URL that is or was in the catalog and is opted out now. Where both ask, the origin is the operator.
CREATE VIEW IF NOT EXISTS opted_out_origins AS
WITH
    splitByChar('.', host) AS labels,
    arrayMap(first -> arrayStringConcat(arraySlice(labels, first), '.'), arrayEnumerate(labels)) AS domains,
    arrayExists(
        name -> name IN (SELECT target FROM opt_outs WHERE opt_outs.origin = 'operator'),
        arrayPushBack(domains, url)
    ) AS by_operator
SELECT DISTINCT url, if(by_operator, 'operator', 'robots') AS origin
FROM listing_spans
WHERE by_operator OR url IN (SELECT target FROM opt_outs);

CREATE VIEW IF NOT EXISTS opted_out_urls AS SELECT url FROM opted_out_origins;
