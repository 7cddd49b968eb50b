-- Returns every region's part in a round. The list of affected endpoints is long, so if a region is asked
-- for, only that region's row has the list.
SELECT * REPLACE (if({asked:String} = '' OR region = {asked:String}, members, []) AS members) FROM day_rounds
WHERE day = toDate({start:DateTime('UTC')}) AND build IN current_builds AND round = {start:DateTime('UTC')}
ORDER BY region
