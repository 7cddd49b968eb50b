-- The real URL behind one masked URL, or behind each if the URL is empty.
-- A URL that is no longer masked keeps a row, which holds its earlier spelling.
SELECT url, secret_url FROM {secrets}.secret_urls FINAL WHERE url != secret_url AND ({url:String} = '' OR url = {url:String})
