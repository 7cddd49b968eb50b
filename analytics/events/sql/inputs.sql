-- A digest of what events are made from, apart from the preview. While it stays the same, no new event can be due.
-- `is_timed` says that the digest may change without any write, because a window ends, a sign-in has been failing for long,
-- or a list has only just changed.
SELECT
    (SELECT sum(cityHash64(build)) FROM current_builds) AS figures,
    (SELECT sum(cityHash64(url)) FROM maintenance WHERE starts_at <= {now:DateTime('UTC')} AND {now:DateTime('UTC')} < ends_at) AS windows,
    (SELECT sum(cityHash64(url, state, topic)) FROM ($sign_ins)) AS sign_ins,
    (SELECT max(changed_at) FROM listing_labels) AS labels,
    (SELECT max(ifNull(retired_at, added_at)) FROM listing_spans) AS lists,
    ($changing_lists) AS lists_are_changing,
    (SELECT max(changed_at) FROM raw_opt_outs) AS opt_outs,
    (SELECT countIf(slower_than_ms > 0) > 0 FROM listing_labels) AS has_limits,
    lists_are_changing + (SELECT count() FROM raw_maintenance WHERE ends_at > {now:DateTime('UTC')})
        + (SELECT count() FROM {secrets}.sign_ins FINAL WHERE problem != '' AND state != 'ended') > 0 AS is_timed
