SELECT choice FROM (SELECT arrayJoin({choices:Array(String)}) AS choice)
WHERE choice NOT IN (SELECT arrayJoin(['*', listing, url]) FROM listing_spans)
