-- What is imported gets sources of its own. The simulation keeps its name, by which the pages know to say so.
INSERT INTO incoming_listings
SELECT
    d.* REPLACE (
        if(d.source = 'simulation', 'simulation', 'import:' || d.source) AS source,
        if(j.url != '' AND d.listing = d.url, j.url, d.listing) AS listing,
        if(j.url = '', d.url, j.url) AS url,
        if(j.url = '', d.host, j.host) AS host
    ),
    {day:Date}
FROM day_listings AS d LEFT JOIN (SELECT * FROM joined_urls FINAL) AS j ON j.imported_url = d.url;

INSERT INTO incoming_records
SELECT d.* REPLACE (if(d.source = 'simulation', 'simulation', 'import:' || d.source) AS source, if(j.url = '', d.url, j.url) AS url), {day:Date}
FROM day_records AS d LEFT JOIN (SELECT * FROM joined_urls FINAL) AS j ON j.imported_url = d.url;

TRUNCATE TABLE day_listings;

TRUNCATE TABLE day_records;
