-- Asked on every request. The answer changes whenever the figures, the catalog or the opt-outs do.
SELECT
    (
        SELECT arrayReverseSort(groupArray((day, latest, with_rounds))) FROM (
            SELECT day, max(build) AS latest, argMax(rounds, build) > 0 AS with_rounds
            FROM day_builds WHERE build IN current_builds GROUP BY day ORDER BY day DESC LIMIT {days:UInt16}
        )
    ) AS builds,
    (SELECT (count(), sum(precedence), toUInt32(max(inserted_at))) FROM listing_spans) AS catalog,
    (SELECT sum(cityHash64(target, origin, lifted, changed_at)) FROM raw_opt_outs) AS opt_outs
