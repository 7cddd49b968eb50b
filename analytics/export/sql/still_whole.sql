-- Whether a build and its raw rows are all still stored. One that was replaced stays for a minute.
SELECT count() FROM day_builds FINAL
WHERE day = {day:Date}
    AND (build = {build:UInt64} OR (replaces = {build:UInt64} AND built_at > now() - 55))
    AND (day IN expired_days) = {expired:Bool}
