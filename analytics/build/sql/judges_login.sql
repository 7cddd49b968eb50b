-- Holds for a check that shows whether anyone can log in: it reviewed the login, or found that none is needed.
-- A server that throttled the check may not have come to ask for its login.
(outcome = 'gated' AND reviewed OR outcome = 'up' AND NOT has(findings, 'throttled') AND NOT logged_in)
