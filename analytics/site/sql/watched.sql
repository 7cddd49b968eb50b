-- The servers that were lately planned in rounds of their own. The site's database user may not read the lists' own
-- intervals. Seven intervals also take in a server that is checked only at every sixth.
SELECT DISTINCT url
FROM raw_planned_checks
WHERE round IN (SELECT round FROM plans WHERE every > 0 AND round + 7 * every >= (SELECT max(round) FROM plans))
