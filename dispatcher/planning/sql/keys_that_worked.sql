-- The URLs with something like a key that a server has ever let in, however long ago.
SELECT DISTINCT url FROM raw_checks
WHERE url IN (SELECT url FROM {secrets}.secret_urls WHERE url != secret_url) AND (outcome = 'up' OR reason = 'credentials_refused')
