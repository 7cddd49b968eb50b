-- The real URL behind one masked URL, or behind each if the URL is empty.
SELECT url, secret_url FROM {secrets}.secret_urls FINAL WHERE {url:String} = '' OR url = {url:String}
