-- Records the round after which each choice is watched for a destination. The second bound keeps history that is imported later
-- from being sent as news.
INSERT INTO webhook_watches (destination, choice, began_at, after_round)
SELECT {destination:String}, choice, {now:DateTime('UTC')}, greatest(
    ifNull((SELECT max(round) FROM plans WHERE closes_at <= {now:DateTime('UTC')}), toDateTime(0, 'UTC')),
    {now:DateTime('UTC')} - 2 * {round_seconds:UInt32}
)
FROM (SELECT arrayJoin({choices:Array(String)}) AS choice)
WHERE choice NOT IN (SELECT choice FROM webhook_watches WHERE destination = {destination:String} AND began_at <= {now:DateTime('UTC')} + 300)
