-- Lists the URLs that seem to hold a key, and that their server has accepted at any time in the past.
SELECT DISTINCT url FROM raw_checks
WHERE url IN (SELECT url FROM {secrets}.secret_urls WHERE url != secret_url) AND (outcome = 'up' OR reason = 'credentials_refused')
