INSERT INTO listing_spans (source, listing, url, host, provider, added_at)
SELECT 'history', url, url, domain(url), domain(url), now() - toIntervalDay({days:UInt32} + 1)
FROM (SELECT arrayJoin({urls:Array(String)}) AS url)
