-- Selects the listings that a day's files hold. Listings that were retired long ago are left to earlier days,
-- so that their opt-out does not revise this day.
SELECT * FROM listings
WHERE toDate(added_at) <= {day:Date}
    AND (ifNull(toDate(retired_at) > {retired_after:Date}, true) OR url IN (SELECT url FROM day_uptime WHERE build = {build:UInt64}))
