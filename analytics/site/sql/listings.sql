SELECT listing, url FROM named_endpoints ORDER BY listing, url
