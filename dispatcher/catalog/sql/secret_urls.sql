-- Finds the real URL behind one masked URL, or behind every masked URL if the parameter is empty. A row whose
-- two URLs are equal only records an earlier spelling, and is skipped.
SELECT url, secret_url FROM {secrets}.secret_urls FINAL WHERE url != secret_url AND ({url:String} = '' OR url = {url:String})
