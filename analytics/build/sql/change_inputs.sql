-- Counts the rows in which a day's changes are looked for.
SELECT assumeNotNull(
    (SELECT count() FROM work_checks WHERE build = {build:UInt64})
    + (SELECT count() FROM work_endpoints WHERE build = {build:UInt64})
    + (SELECT count() FROM work_uncounted WHERE build = {build:UInt64})
    + (SELECT count() FROM work_earlier WHERE build = {build:UInt64})
)
