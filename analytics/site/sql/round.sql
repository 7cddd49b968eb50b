-- Every region's part in a round.
SELECT * FROM day_rounds
WHERE day = toDate({start:DateTime('UTC')}) AND build IN current_builds AND round = {start:DateTime('UTC')}
ORDER BY region
