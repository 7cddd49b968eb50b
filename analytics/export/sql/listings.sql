-- The catalog's history as it stood at the day's end. A source is a local path or a private URL, unless it is one of three.
SELECT * REPLACE (
    if(source IN ('registry', 'import', 'simulation'), source, opaque(toString(source))) AS source,
    if(listing IN hidden_listings, opaque(listing), listing) AS listing,
    public_url(url) AS url,
    public_site(host) AS host,
    public_site(provider) AS provider,
    if(toDate(retired_at) > {day:Date}, NULL, retired_at) AS retired_at
)
FROM (SELECT * FROM listings WHERE toDate(added_at) <= {day:Date})
