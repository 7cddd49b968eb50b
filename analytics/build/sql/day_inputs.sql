-- Returns cheap digests of each day's inputs. New checks show in a partition's highest block number, which
-- grows with each insert and is not changed by merges.
SELECT
    day,
    toUInt32(sum(closed)) AS rounds,
    day IN (SELECT toDate(round) FROM plans WHERE closes_at > {now:DateTime64(3, 'UTC')}) AS has_open_round,
    max(closes_at) AS closed_by,
    sum(input) AS inputs,
    sum(event) AS events,
    sum(inserted) AS inserts
FROM (
    SELECT toDate(round) AS day, 1 AS closed, closes_at, cityHash64(round) AS input, toUInt64(0) AS event, toUInt64(0) AS inserted
    FROM plans
    -- A round that is already in the figures stays in them, even if this run waited for another or its clock
    -- is behind.
    LEFT JOIN (
        SELECT day AS built, closed_by AS shown_until FROM day_builds FINAL
        WHERE day NOT IN (SELECT toDate(toDateTime(arrayJoin({misdated:Array(UInt32)}), 'UTC')))
    ) AS shown ON built = toDate(round)
    WHERE closes_at <= greatest({now:DateTime64(3, 'UTC')}, shown_until) AND toUInt32(round) NOT IN {misdated:Array(UInt32)}
    UNION ALL
    SELECT toDate(round), 0, toDateTime64(0, 3, 'UTC'), cityHash64(*), 0, 0 FROM decisions
    UNION ALL
    SELECT toDate(happened_at), 0, toDateTime64(0, 3, 'UTC'), 0, cityHash64(source, listing, url, added_at, happened_at, n), 0
    FROM (SELECT *, if(retired_at IS NULL, [added_at], [added_at, assumeNotNull(retired_at)]) AS times FROM listing_spans FINAL)
    ARRAY JOIN times AS happened_at, arrayEnumerate(times) AS n
    UNION ALL
    SELECT toDate(partition), 0, toDateTime64(0, 3, 'UTC'), 0, 0, cityHash64(table, max(max_block_number))
    FROM system.parts
    WHERE database = currentDatabase() AND table IN ('raw_checks', 'raw_planned_checks') AND active
    GROUP BY table, partition
)
GROUP BY day
ORDER BY day
