-- Each day's row holds the incident so far.
SELECT provider, platform, reason, started_at, ended_at, providers, endpoints, failed_rounds, members
FROM day_incidents
WHERE build IN current_builds AND day >= toDate({start:DateTime('UTC')}) AND started_at = {start:DateTime('UTC')}
    AND (provider, platform, reason) = ({provider:String}, {platform:String}, {reason:String})
ORDER BY day DESC
LIMIT 1
