-- The operator's sign-ins that have ended, and those whose refreshes have been failing for a quarter of an hour.
-- The state is the time at which the trouble began, so each trouble is told once.
SELECT url, since AS round, since AS at, toString(toUInt32(since)) AS state,
    toJSONString(map('problem', problem)) AS details, if(own.state = 'ended', 'sign_in_ended', 'sign_in_stalled') AS topic
FROM {secrets}.sign_ins AS own FINAL
WHERE own.state = 'ended' OR (problem != '' AND since <= {now:DateTime('UTC')} - INTERVAL 15 MINUTE)
