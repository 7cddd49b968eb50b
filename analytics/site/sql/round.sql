SELECT * FROM rounds WHERE day = toDate({start:DateTime('UTC')}) AND round = {start:DateTime('UTC')} ORDER BY region
