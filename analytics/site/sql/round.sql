-- Every region's part in a round. Members are many, so if a region is asked for, only it has them.
SELECT * REPLACE (if({asked:String} = '' OR region = {asked:String}, members, []) AS members) FROM day_rounds
WHERE day = toDate({start:DateTime('UTC')}) AND build IN current_builds AND round = {start:DateTime('UTC')}
ORDER BY region
