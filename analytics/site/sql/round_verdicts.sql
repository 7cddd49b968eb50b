SELECT url, multiIf(has(passed_rounds, {start:DateTime('UTC')}), 'pass', has(failed_rounds, {start:DateTime('UTC')}), 'fail', 'unmeasured') AS verdict
FROM day_verdicts
WHERE day = toDate({start:DateTime('UTC')}) AND build IN current_builds AND url IN {urls:Array(String)}
