-- A digest of what events are made from, apart from the preview. While it stays the same, no new event can be due.
SELECT
    (SELECT sum(cityHash64(build)) FROM current_builds) AS figures,
    (SELECT sum(cityHash64(url)) FROM maintenance WHERE starts_at <= {now:DateTime('UTC')} AND {now:DateTime('UTC')} < ends_at) AS windows,
    (SELECT sum(cityHash64(url, state, topic)) FROM ($sign_ins)) AS sign_ins,
    (SELECT max(changed_at) FROM listing_labels) AS labels,
    (SELECT countIf(slower_than_ms > 0) > 0 FROM listing_labels) AS has_limits
