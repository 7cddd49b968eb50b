SELECT DISTINCT url FROM listing_spans
WHERE cityHash64(url) IN (
    SELECT arrayJoin(members) FROM day_incidents
    WHERE build = {build:UInt64} AND started_at = {start:DateTime('UTC')}
        AND (provider, platform, reason) = ({provider:String}, {platform:String}, {reason:String})
)
ORDER BY url
