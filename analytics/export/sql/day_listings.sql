-- What left the catalog long ago is only in earlier days, so that its opt-out spares this one.
SELECT * FROM listings
WHERE toDate(added_at) <= {day:Date}
    AND (ifNull(toDate(retired_at) > {retired_after:Date}, true) OR url IN (SELECT url FROM day_uptime WHERE build = {build:UInt64}))
