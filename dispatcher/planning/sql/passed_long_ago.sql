-- Lists the endpoints whose latest measured round was a pass before `since`, within the days that analytics
-- looks back.
SELECT url FROM day_verdicts
WHERE build IN current_builds AND day BETWEEN toDate(toDateTime({now:UInt32}, 'UTC')) - 8 AND toDate(toDateTime({now:UInt32}, 'UTC'))
GROUP BY url
HAVING (max(arrayMax(passed_rounds)) AS passed_at) > max(arrayMax(failed_rounds)) AND passed_at < toDateTime({since:UInt32})
SETTINGS max_bytes_before_external_group_by = 200000000
